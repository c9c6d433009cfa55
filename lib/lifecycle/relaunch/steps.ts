import { type Check, check, firstObstacle, yes } from '../../custody/probe.ts';
import type { Journal } from '../../custody/record.ts';
import { resetLadder } from '../../inbox/backlog.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import { evidenceLocks, metaLock } from '../../task/locks.ts';
import { passHandleOn } from '../../task/pane.ts';
import { taskPath } from '../../task/paths.ts';
import { loadTask, publishRecord, type Task } from '../../task/task.ts';
import { noteChecks, noteEvents } from '../../task/timeline.ts';
import { type Agent, isGone, lookAtAgent } from '../../worker/agent.ts';
import { type Scan, scanWriters } from '../../worker/family.ts';
import { revokeUnusedLaunches } from '../../worker/launcher.ts';
import { captureScreen } from '../../worker/screen.ts';
import {
  familyOf,
  freeze,
  probeNoWriter,
  probeOnlyWorker,
  withMembers,
  withScan,
} from '../../worker/stop.ts';
import { newGeneration, withGeneration } from '../spawn/generation.ts';
import { confirmStart, launch } from '../spawn/launch.ts';
import { probeSameWorker, stopWorker } from '../stop.ts';
import { awaitResumption, copyConversation } from './conversation.ts';
import {
  appendProgressNote,
  probePreservable,
  probePreserved,
  recordPreserved,
  rehearseWrites,
} from './preserve.ts';
import type { Phase, Transaction } from './transaction.schema.ts';

// What each phase does. A step may be run any number of times: it starts from the journal and the world.

/** What an automatic relaunch and a manual one each require. The steps are the same for both. */
export interface Guard {
  /** Puts the attempt and any further reservation on disk. It may be called again after a crash. */
  reserve(task: Task, state: Transaction): Promise<void>;
  checkBeforeStop(task: Task, agent: Agent, state: Transaction): Promise<Check[]>;
  checkBeforeLaunch(task: Task, state: Transaction): Promise<Check[]>;
}

export interface Relaunch {
  readonly context: Context;
  readonly id: string;
  readonly journal: Journal<Transaction>;
  readonly guard: Guard;
  /** The scan before the stop, if this run made it. It saves the stop some looking. */
  scan?: Scan;
}

export type Change = Partial<Transaction>;
export type Step = (relaunch: Relaunch, task: Task, state: Transaction) => Promise<Change>;

export const STEPS: Readonly<Record<OpenPhase, Step>> = {
  reserved: quiesce,
  quiesced: decideToStop,
  stopping: stop,
  stopped: publish,
  published: launchSuccessor,
  launched: bind,
};

export function screenPath({ home }: Context, id: string, tx: string): string {
  return taskPath(home, id, 'recovery', 'transactions', `${tx}.screen.txt`);
}

/** A frozen worker can start no turn between the last check and the stop. */
async function quiesce(
  { context, journal, guard }: Relaunch,
  task: Task,
  state: Transaction,
): Promise<Change> {
  await guard.reserve(task, state);
  // A spawn that was killed may have left its launch command in the terminal.
  revokeUnusedLaunches(context, task);
  const agent = await lookAtAgent(context, task);
  const isOurs = probeSameWorker(task, agent, state).answer === 'yes';
  if (state.grounds && isOurs && agent.state === 'alive' && agent.freezable) {
    await freeze(context, task, state.family, (batch) => {
      const { family, frozen } = journal.state;
      journal.store({ family: withMembers(family, batch), frozen: [...frozen, ...batch] });
    });
  }
  return { phase: 'quiesced' };
}

async function decideToStop(relaunch: Relaunch, task: Task, state: Transaction): Promise<Change> {
  const { context, guard } = relaunch;
  const { clock, disk } = context;
  const agent = await lookAtAgent(context, task);
  if (agent.pane)
    disk.replace(screenPath(context, task.id, state.tx), await captureScreen(context, agent.pane, 200));
  let { family } = state;
  const writers = await check(clock, 'writers', async () => {
    const scan = await scanWriters(context, task, family);
    relaunch.scan = scan;
    family = withScan(family, scan);
    return probeOnlyWorker(context, task, family, scan);
  });
  const handover = await check(clock, 'handover', async () => {
    rehearseWrites(context, task);
    // A person's relaunch has only just asked, and an agent that has ended cannot be lost.
    const isAtStake = state.grounds && agent.state === 'alive';
    return isAtStake ? probePreservable(context, task) : yes("the successor's files can be written");
  });
  // The guard goes last, so that a worker that could not be frozen has the least time to change its answers.
  const own = await guard.checkBeforeStop(task, agent, { ...state, family });
  const same = await check(clock, 'same-worker', () => probeSameWorker(task, agent, state));
  const verdict = judge(relaunch, state, [same, ...own, writers, handover]);
  return verdict.ending ? verdict : { ...verdict, family, phase: 'stopping', signalled: true };
}

async function stop(relaunch: Relaunch, task: Task, state: Transaction): Promise<Change> {
  const { context } = relaunch;
  const { family, proof } = await stopWorker(
    context,
    task,
    state.family,
    state.grounds ? 'by-signal' : 'ask-first',
    relaunch.scan,
  );
  const verdict = { ...judge(relaunch, state, [proof]), family };
  if (verdict.ending) return verdict;
  return {
    ...verdict,
    phase: 'stopped',
    preserved: await recordPreserved(context, task, state.grounds?.record ?? undefined),
  };
}

async function publish({ context, id }: Relaunch, _task: Task, state: Transaction): Promise<Change> {
  const { home, locks } = context;
  await locks.with([metaLock(home, id), ...evidenceLocks(home, id)], () => {
    const task = loadTask(context, id);
    if (task.generation === state.to.id) return;
    requireGeneration(task, state.abandoned ?? state.from.generation);
    copyConversation(context, id, state);
    appendProgressNote(context, task, state);
    publishRecord(context, id, withGeneration(task.meta, state.to, state.tx));
    passHandleOn(context, task, state.to.id);
  });
  return { phase: 'published' };
}

async function launchSuccessor(relaunch: Relaunch, task: Task, state: Transaction): Promise<Change> {
  const { context } = relaunch;
  requireGeneration(task, state.to.id);
  if (revokeUnusedLaunches(context, task)) return { phase: 'launched' };
  if (!(await mayLaunch(relaunch, task, state))) return {};
  resetLadder(context, task.id);
  await launch(context, task, state.to).catch((error) => {
    // The command may have been typed all the same.
    if (!revokeUnusedLaunches(context, task)) throw error;
  });
  return { phase: 'launched' };
}

/** The last checks. Their answers are stored, and any but a yes ends the transaction. */
export async function mayLaunch(relaunch: Relaunch, task: Task, state: Transaction): Promise<boolean> {
  const { context, journal, guard } = relaunch;
  const [own, bytes] = await Promise.all([
    guard.checkBeforeLaunch(task, state),
    check(context.clock, 'bytes', () => probePreserved(context, task, state.preserved)),
  ]);
  const proof = await check(context.clock, 'no-writer', () => probeNoWriter(context, task, state.family));
  return journal.store(judge(relaunch, state, [proof, ...own, bytes])).ending === null;
}

async function bind(relaunch: Relaunch, task: Task, state: Transaction): Promise<Change> {
  const { context } = relaunch;
  requireGeneration(task, state.to.id);
  if (state.to.profile.resumes) {
    const wasStopped = state.abandoned !== undefined && isGone(await lookAtAgent(context, task));
    const problem = wasStopped
      ? 'its successor has been stopped'
      : await awaitResumption(context, task, state.to.profile);
    if (problem !== undefined) return startAfresh(relaunch, task, state, problem);
  }
  const dialog = await confirmStart(context, task, state.to.profile);
  return { phase: 'bound', boundAt: context.clock.mark(), dialog: dialog ?? null };
}

/** Stops a successor that could not resume, and goes back to publish one that starts from the brief. */
async function startAfresh(
  relaunch: Relaunch,
  task: Task,
  state: Transaction,
  problem: string,
): Promise<Change> {
  const { context, guard, journal } = relaunch;
  if (journal.store(judge(relaunch, state, await guard.checkBeforeLaunch(task, state))).ending) return {};
  const text = `the conversation was not resumed, so a fresh one is started: ${problem}`;
  noteEvents(context, task.id, { kind: 'control', text, incident: state.grounds?.incident });
  const found = familyOf(context, task, await lookAtAgent(context, task));
  const doomed = journal.store({
    abandoned: task.generation,
    family: withMembers(found, state.family.members),
  });
  const stopped = await stop(relaunch, task, doomed);
  if (stopped.ending) return stopped;
  const { resumes: _resumes, ...profile } = state.to.profile;
  const to = newGeneration(context, profile);
  await guard.reserve(task, { ...doomed, to });
  return { ...stopped, to };
}

export function judge({ context, id }: Relaunch, state: Transaction, checks: Check[]): Change {
  noteChecks(context, id, checks, state.grounds?.incident);
  return judged(state, checks);
}

export function requireGeneration({ generation }: Task, expected: string): void {
  if (generation !== expected) throw new Refusal('worker-replaced', 'someone else has relaunched the task');
}

// The transaction's decisions. Nothing here touches the world.

export type OpenPhase = Exclude<Phase, 'bound'>;

/** While any agent may live, a resumed transaction starts again, so that nothing is killed on old evidence. */
export function resumePhase({ phase, ending }: Transaction, agentMayLive: boolean): Phase {
  const isBeforeStop = phase === 'quiesced' || (phase === 'stopping' && agentMayLive);
  return isBeforeStop && ending === null ? 'reserved' : phase;
}

/** The stop has been decided, and there is a worker still to be stopped or started. */
export function isCommitted({ phase, ending }: Transaction): boolean {
  return ending === null && (phase === 'stopping' || phase === 'stopped' || phase === 'published');
}

export function endingFor(
  { phase }: Transaction,
  why: { code: string; reason: string },
): Transaction['ending'] {
  return {
    outcome: phase === 'reserved' || phase === 'quiesced' ? 'cancelled' : 'failed',
    code: why.code,
    reason: why.reason,
  };
}

/** Keeps the checks, and ends the transaction at the first that is not a yes. */
export function judged(state: Transaction, checks: readonly Check[]): Pick<Transaction, 'checks' | 'ending'> {
  const obstacle = firstObstacle(checks);
  const earlier = state.checks.filter(({ name }) => !checks.some((check) => check.name === name));
  return { checks: [...earlier, ...checks], ending: obstacle ? endingFor(state, obstacle) : null };
}
