// The last steps of a relaunch where the host's own relaunch starts the successor. It has no launch token and names
// the generation itself, so each call is journalled before it starts, and its outcome is read from the task's record.

import { identify, probeDriverGone } from '../../custody/identity.ts';
import type { Probe } from '../../custody/probe.ts';
import { check, yes } from '../../custody/probe.ts';
import { waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import { oneLine } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import type { HostRelaunch } from '../../task/host.ts';
import { controlLock, evidenceLocks, metaLock, spawnLock } from '../../task/locks.ts';
import type { Meta, MetaLine } from '../../task/meta.ts';
import { formatMeta, metaValue, parseMeta } from '../../task/meta.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import { loadTask, publishRecord } from '../../task/task.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import { revokeUnusedLaunches } from '../../worker/launcher.ts';
import { isProcessKey } from '../spawn/generation.ts';
import { noteMarker, progressNote } from './preserve.ts';
import {
  type Change,
  judge,
  mayLaunch,
  type OpenPhase,
  type Relaunch,
  requireGeneration,
  STEPS,
  type Step,
} from './steps.ts';
import type { Transaction } from './transaction.schema.ts';

type Call = NonNullable<Transaction['call']>;

const CALL_MS = 600_000;
const START_MS = 30_000;
const TAKE_BACK_MS = 60_000;

export function stepsThrough(host: HostRelaunch): Readonly<Record<OpenPhase, Step>> {
  return {
    ...STEPS,
    stopped: async () => ({ phase: 'published' }),
    published: (relaunch, task, state) => launch(host, relaunch, task, state),
    launched: bind,
  };
}

async function launch(
  host: HostRelaunch,
  relaunch: Relaunch,
  task: Task,
  state: Transaction,
): Promise<Change> {
  const { context, id, journal } = relaunch;
  const { disk, home, locks, processes } = context;
  if (state.call) {
    await awaitEnd(context, state.call);
    const adopted = await adopt(relaunch, state.call);
    if (adopted) return adopted;
  } else if (task.generation !== state.to.id) requireGeneration(task, state.from.generation);
  // We had published a generation of our own before the host took over.
  else if (revokeUnusedLaunches(context, task)) return { phase: 'launched' };

  await host.showEnd(context, task);
  if (!(await mayLaunch(relaunch, task, state))) return {};
  const isNoted = disk.read(briefPath(home, id))?.includes(noteMarker(state));
  const record = formatMeta(loadTask(context, id).meta).toString('latin1');
  await locks.lend([controlLock(home, id), spawnLock(home, id)], TAKE_BACK_MS, () =>
    host.run(context, task, {
      note: isNoted ? 'See the note above.' : progressNote(context, task, state),
      log: logPath(context, id),
      timeoutMs: CALL_MS,
      onGroup: (pid) => journal.store({ call: { leader: identify(processes, pid) ?? null, record } }),
    }),
  );
  const adopted = journal.state.call && (await adopt(relaunch, journal.state.call));
  if (adopted) return adopted;
  throw new Refusal(
    'host-refused',
    `${state.to.profile.executable} started no worker: ${lastWords(context, id)}`,
  );
}

/** A call outlives a crash of ours, and may yet start a worker. */
async function awaitEnd({ clock, processes }: Context, { leader }: Call): Promise<void> {
  const probe = (): Probe =>
    leader ? probeDriverGone(processes, { identity: leader, children: [leader] }) : yes('it never ran');
  if (await waitFor(clock, CALL_MS, () => probe().answer === 'yes')) return;
  throw new Refusal('host-refused', `an earlier relaunch has not ended: ${probe().reason}`);
}

/** Undefined if the call has published nothing. A host publishes its record before it starts the agent. */
async function adopt(relaunch: Relaunch, { leader, record }: Call): Promise<Change | undefined> {
  const { context, id, journal, guard } = relaunch;
  const { clock, home, locks } = context;
  const before = parseMeta(Buffer.from(record, 'latin1'));
  const task = await locks.with([metaLock(home, id), ...evidenceLocks(home, id)], () => {
    const { meta } = loadTask(context, id);
    if (['spawn_gen', TX_KEY].every((key) => metaValue(meta, key) === metaValue(before, key)))
      return undefined;
    // Their transaction is named after the pid that ran it.
    const [, runner = leader?.pid] = /^(\d+)\./.exec(metaValue(meta, TX_KEY)) ?? [];
    if (Number(runner) !== leader?.pid)
      throw new Refusal('worker-replaced', 'someone else has relaunched the task');
    return publishRecord(context, id, withTaskLines(before, meta));
  });
  if (task === undefined) return undefined;
  const to = { ...journal.state.to, id: task.generation };
  await guard.reserve(task, { ...journal.state, to });
  const theirs = `its transaction ${metaValue(task.meta, TX_KEY) || '(unnamed)'} published generation ${to.id}`;
  const lent = await check(clock, 'host-relaunch', () =>
    yes(`the control lock was lent to ${to.profile.executable}, so the record was checked again: ${theirs}`),
  );
  return { ...judge(relaunch, journal.state, [lent]), to, phase: 'launched' };
}

async function bind({ context, id }: Relaunch, task: Task, state: Transaction): Promise<Change> {
  requireGeneration(task, state.to.id);
  const isRunning = async (): Promise<boolean> => (await lookAtAgent(context, task)).state === 'alive';
  if (await waitFor(context.clock, START_MS, isRunning))
    return { phase: 'bound', boundAt: context.clock.mark() };
  throw new Refusal(
    'successor-died',
    `no ${task.harness} runs after the relaunch: ${lastWords(context, id)}`,
  );
}

function logPath({ home }: Context, id: string): string {
  return taskPath(home, id, 'recovery', 'relaunch.log');
}

function lastWords(context: Context, id: string): string {
  return oneLine(`${context.disk.read(logPath(context, id)) ?? ''}`.trim().slice(-800)) || 'it said nothing';
}

const TX_KEY = 'control_relaunch_tx';
// A host chooses these anew at each launch, and to bring one back could pin the next worker to it.
const LAUNCH_CHOICE = /(^|_)(account|account_provider|profile)$/;

/**
 * The earlier record with what the host has changed or added. Its own rewriting may drop lines, reorder them, or
 * put a key after `pr=`, where FirstMate's merge poll rejects it.
 */
export function withTaskLines(before: Meta, after: Meta): Meta {
  const linesOf = (meta: Meta, key: string): Meta => meta.filter((line) => line.key === key);
  const isChanged = (key: string): boolean => metaValue(after, key) !== metaValue(before, key);
  // A host without generations carries ours over, as it does any key that it does not know.
  const isDropped = (key: string): boolean =>
    (key === 'spawn_gen' && !isChanged(key)) ||
    ((isProcessKey(key) || LAUNCH_CHOICE.test(key)) && linesOf(after, key).length === 0);
  const kept = before.flatMap((line) => {
    const latest = linesOf(after, line.key).at(-1);
    if (isDropped(line.key)) return [];
    if (latest === undefined || !isChanged(line.key) || line !== linesOf(before, line.key).at(-1))
      return [line];
    return linesOf(before, line.key).length > 1 || linesOf(after, line.key).length > 1
      ? [line, latest]
      : [latest];
  });
  const added = after.filter(({ key }) => linesOf(before, key).length === 0);
  // A pull request that was registered meanwhile stays last, with what belongs to it.
  const pull = after.findIndex(({ key }) => key === 'pr');
  const isLeading = (line: MetaLine): boolean =>
    isProcessKey(line.key) || pull < 0 || after.indexOf(line) < pull;
  const top = kept.findIndex(({ key }) => key === 'project') + 1;
  return [...kept.toSpliced(top, 0, ...added.filter(isLeading)), ...added.filter((line) => !isLeading(line))];
}
