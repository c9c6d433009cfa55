import { retireBusy } from '../agents/busy-record.ts';
import { findHarness } from '../agents/table.ts';
import { findAlive, isSame } from '../custody/identity.ts';
import { type Check, check, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { ancestorsOf } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import { typeInto } from '../task/pane.ts';
import { durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { type Agent, type LiveAgent, lookAtAgent } from '../worker/agent.ts';
import type { Family, Scan } from '../worker/family.ts';
import { findLaunch } from '../worker/launcher.ts';
import { updateWorkerRecord } from '../worker/record.ts';
import { enterLine, keyboardOf } from '../worker/screen.ts';
import { areGone, probeNoWriter, tellOfOthers, terminate } from '../worker/stop.ts';
import type { Transaction } from './relaunch/transaction.schema.ts';

const TIDY_MS = 3000;

/** Ends all of a worker's processes. The proof is a scan made afterwards. */
export async function stopWorker(
  context: Context,
  task: Task,
  known: Family,
  manner: 'ask-first' | 'by-signal',
  earlier?: Scan,
): Promise<{ family: Family; proof: Check }> {
  const { clock, processes } = context;
  const agent = await lookAtAgent(context, task);
  if (agent.state === 'alive' && known.agent && isSame(agent.identity, known.agent)) {
    if (manner === 'ask-first') await askToExit(context, task, agent);
    // Without our launcher above it, what the agent never read would be run by the pane's shell.
    if (agent.pane && !agent.freezable) await typeInto(context, agent.pane, { kind: 'discard' });
  }

  let family = known;
  const proof = await check(clock, 'no-writer', async () => {
    const ending = await terminate(context, task, known, earlier);
    family = ending.family;
    const probe = await probeNoWriter(context, task, family, ending.scan);
    return { ...probe, reason: [probe.reason, ...tellOfOthers(family.others)].join('; ') };
  });
  if (proof.answer === 'yes') retireBusy(context, task.id);
  else updateWorkerRecord(context, task, { survivors: family.members });

  // The launcher is throwing away unread input, and would throw away the next launch command with it.
  const launcher = findLaunch(context, task)?.launcher;
  if (launcher) await waitFor(clock, TIDY_MS, () => findAlive(processes, launcher)?.state !== 'running');
  return { family, proof };
}

/** Yes while the task still has the generation and the process that the transaction was begun for, or neither lives. */
export function probeSameWorker(task: Task, agent: Agent, { from, family }: Transaction): Probe {
  if (task.generation !== from.generation)
    return no('worker-replaced', 'someone else has relaunched the task');
  if (agent.state === 'unknown') return unknown('agent-unknown', agent.reason);
  if (agent.state !== 'alive') return yes(agent.reason);
  const isOurs = family.agent !== null && isSame(agent.identity, family.agent);
  return isOurs
    ? yes(agent.reason)
    : no('worker-replaced', `another agent has been started there (${agent.reason})`);
}

/** Refuses an agent that could not be stopped and proven stopped. */
export function requireStoppable({ processes }: Context, { id }: Task, agent: Agent): void {
  if (agent.state === 'unknown') {
    throw new Refusal(
      'agent-unknown',
      `cannot tell whether the agent of task ${id} is running, so nothing was changed: ${agent.reason}`,
    );
  }
  if (
    agent.state === 'alive' &&
    ancestorsOf(processes, processes.self).some(({ pid }) => pid === agent.identity.pid)
  ) {
    throw new Refusal('caller-is-worker', `a worker cannot stop itself; run this from outside task ${id}`);
  }
}

/** The exit command goes only into a free input box: after a draft it would be sent as chat. */
async function askToExit(context: Context, task: Task, agent: LiveAgent): Promise<void> {
  const { env, processes } = context;
  const keyboard = keyboardOf(agent);
  const command = findHarness(context, task.harness)?.exitCommand;
  const isListening = findAlive(processes, agent.identity)?.state === 'running';
  if (keyboard.obstacle !== undefined || command === undefined || !isListening) return;
  await enterLine(context, task, keyboard.pane, {
    line: command,
    isTaken: () => areGone(context, [agent.identity]),
    waitMs: durationSetting(env, 'FM_CONTROL_EXIT_WAIT'),
  });
}
