// Instructions that wait: how long the oldest has, and what that shows, which the watcher and `recover` read
// alike. The watcher then rings when a ring is due, and says when the supervisor has to hear of it.

import { epochSeconds } from '../system/clock.ts';
import { unless } from '../system/errors.ts';
import type { Cause } from '../system/reasons.ts';
import { isHeld, isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { taskPath, taskRecord } from '../task/paths.ts';
import { configWord, durationSetting, numberSetting } from '../task/settings.ts';
import { isDeclaredWait, isPause, isWorkerLine, lastStatusLine, workerLogEnd } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { type Activity, readActivity, SIDE_WORK } from '../worker/activity.ts';
import { type Agent, isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { lookAboveBox } from '../worker/screen.ts';
import { lastRungMs, type Ring, ring, settledRing } from './doorbell.ts';
import { type Ladder, ladderSchema } from './ladder.schema.ts';
import {
  isObstructed,
  type LadderRules,
  type NextStep,
  newLadder,
  nextStep,
  ringsMade,
  withAnswer,
  withDoubt,
  withMark,
  withRing,
  withScreen,
} from './ladder.ts';
import { lastSentFile } from './last-word.ts';
import { wasReceived } from './native-doorbell.ts';
import { listAwaited, listPending, type RecordRef, recordPath } from './records.ts';

export interface Backlog {
  readonly record: RecordRef;
  readonly writtenMs: number;
  /** `gone` is a worker proven dead with the record past its grace. */
  readonly step: NextStep | 'gone';
  readonly ladder: Ladder;
  /** The ladder differs from the one on disk. */
  readonly unsaved: boolean;
  readonly turn: Activity;
  /** When time alone will next change the step. */
  readonly dueInMs: number | undefined;
}

/** What a look at the pane found, with no doorbell still being drawn. */
interface Glance extends Pick<NonNullable<Ladder['screen']>, 'digest' | 'rung'> {
  /** The agent has a way to show a turn on its screen, and does not. */
  readonly showsRest: boolean;
}

export interface LadderStep {
  readonly ring?: Ring & { readonly record: string };
  /** The reason line of an ordinary stale wake. Call `markReported` once it is queued. */
  readonly wake?: { readonly reason: string; markReported(): void };
  /** When to look again, if nothing else happens first. */
  readonly dueInMs?: number | undefined;
}

// Every agent that shows its turns animates them.
const LONGEST_STILL_TURN_MS = 60_000;
const EMPTY_RUN_GAP_MS = 10_000;
// A ring is noted once its receipt has come, by when the run may be over.
const RING_SKEW_MS = 3000;
// The last two are FirstMate's view of the ladder, kept for the scripts that read it.
const BOOKKEEPING = ['.ladder.json', '.ring-state', '.escalated'];
const HOLD_POLL_MS = 2000;

export function ladderRules({ env }: Context): LadderRules {
  return {
    graceMs: durationSetting(env, 'FM_TASK_INBOX_GRACE_SECS'),
    rings: numberSetting(env, 'FM_TASK_INBOX_RING_MAX'),
  };
}

export const ladderFile = taskRecord(ladderSchema, 'inbox', '.ladder.json', { durable: false });

export function recoveryMode(context: Context): 'on' | 'observe' | 'off' {
  return configWord(context, 'auto-recovery', ['on', 'observe', 'off']);
}

/** Undefined when no instruction waits. It writes nothing. */
export function readBacklog(
  context: Context,
  task: Task,
  agent: Agent,
  glance?: Glance,
): Backlog | undefined {
  const { clock, disk, home } = context;
  const pending = listAwaited(context, task.id);
  const [record] = pending;
  const writtenMs = record && disk.stat(recordPath(context, task.id, record))?.modifiedMs;
  if (record === undefined || writtenMs === undefined) return undefined;

  const rules = ladderRules(context);
  const graceLeft = (fromMs: number): number =>
    Math.min(rules.graceMs, Math.max(0, fromMs + rules.graceMs - clock.now()));
  const turn = readActivity(context, task);
  const stored = ladderFile(context, task.id).readIfSound();
  const isCurrent = stored?.record === record.name && stored.generation === task.generation;
  const mark =
    agent.state === 'alive'
      ? `${agent.identity.pid}.${agent.identity.start} ${turn.mark}`
      : (stored?.mark ?? '');
  // A successor gets a whole grace, however old the record is.
  const launchedMs = (): number => disk.stat(taskPath(home, task.id, 'meta'))?.modifiedMs ?? 0;
  let ladder = isCurrent
    ? withMark(stored, mark)
    : newLadder({
        record: record.name,
        generation: task.generation,
        mark,
        since: clock.mark(),
        waitMs: graceLeft(Math.max(writtenMs, launchedMs())),
      });
  ladder = withPause(context, task, ladder, pending.at(-1) ?? record);
  if (ladder.unanswered > 0 && wasReceived(context, task, record.name)) ladder = withAnswer(ladder);
  if (turn.sideWork) ladder = withDoubt(ladder, SIDE_WORK[turn.sideWork]);
  if (glance) ladder = withScreen(ladder, { digest: glance.digest, rung: glance.rung, since: clock.mark() });
  // A signal of a turn's end can be lost. Such a worker is rung, but never replaced.
  const isAtRest =
    glance?.showsRest && ladder.screen && clock.since(ladder.screen.since) >= LONGEST_STILL_TURN_MS;
  if (turn.state === 'busy' && isAtRest)
    ladder = withDoubt(ladder, 'its hooks show a turn, and its screen shows none');

  // A run that the agent itself reports as empty leaves nothing to wait for.
  const isEmptyRun =
    turn.state === 'idle' && turn.ending?.why === 'no-model-call' && context.host.upkeep === undefined;
  if (
    isEmptyRun &&
    ladder.waitMs > EMPTY_RUN_GAP_MS &&
    (turn.endedMs ?? 0) >= lastRungMs(context, task.id) - RING_SKEW_MS
  )
    ladder = { ...ladder, waitMs: EMPTY_RUN_GAP_MS };

  const waitedMs = clock.since(ladder.since);
  const leftMs = isGone(agent)
    ? Math.min(graceLeft(writtenMs), ladder.waitMs - waitedMs)
    : ladder.waitMs - waitedMs;
  const goneStep = leftMs > 0 ? 'wait' : 'gone';
  const step = isGone(agent)
    ? goneStep
    : nextStep(ladder, turn.state === 'busy' && !isAtRest, waitedMs, rules);
  return {
    record,
    writtenMs,
    step,
    ladder,
    unsaved: ladder !== stored,
    turn,
    dueInMs: leftMs > 0 ? leftMs : undefined,
  };
}

/** Notes a `paused` that is older than an instruction, since what recovery adds to the log hides its age. */
function withPause(context: Context, { id }: Task, ladder: Ladder, newest: RecordRef): Ladder {
  const { disk, home } = context;
  if (!isPause(context, lastStatusLine(context, id, isWorkerLine))) return ladder;
  const pausedAt = workerLogEnd(context, id);
  const sent = lastSentFile(context, id).readIfSound();
  const writtenNs = (path: string): bigint => disk.stat(path)?.modifiedNs ?? 0n;
  // The clock may have been set back, so it decides only for a sender that kept no note of the log's length.
  const isOlder =
    sent?.seq === newest.seq
      ? pausedAt <= sent.statusSize
      : writtenNs(taskPath(home, id, 'status')) < writtenNs(recordPath(context, id, newest));
  return isOlder && pausedAt !== ladder.pausedAt
    ? { ...ladder, pausedAt, unanswered: 0, answered: 0 }
    : ladder;
}

/** Why a stalled worker is the supervisor's business and not recovery's, if it is. */
export function exemptionOf(
  context: Context,
  task: Task,
  ladder = ladderFile(context, task.id).readIfSound(),
): Cause | undefined {
  if (wasExited(context, task))
    return { code: 'worker-exited', reason: 'the worker was ended with fm-control exit' };
  const status = lastStatusLine(context, task.id, isWorkerLine);
  const isOvertaken = ladder?.answered === 0 && ladder.pausedAt === workerLogEnd(context, task.id);
  if (isDeclaredWait(context, status) && !isOvertaken)
    return { code: 'declared-wait', reason: `the worker is waiting (${status.slice(0, 200)})` };
  // A file with no known word in it is met, and reported, before any effect.
  return unless(['bad-config'], () => recoveryMode(context)) === 'off'
    ? { code: 'recovery-off', reason: 'config/auto-recovery is off' }
    : undefined;
}

/** For the holder of the watcher lock. It throws if the inbox cannot be read or its bookkeeping written. */
export async function tendLadder(context: Context, task: Task, agent: Agent): Promise<LadderStep> {
  const backlog = readBacklog(context, task, agent, await glanceAt(context, task, agent));
  if (backlog === undefined) {
    if (context.disk.stat(ladderFile(context, task.id).path)) resetLadder(context, task.id);
    return {};
  }
  if (isReserved(context, task.id)) return {};
  if (backlog.unsaved) save(context, task.id, backlog.ladder);
  if (backlog.step !== 'ring') return { dueInMs: backlog.dueInMs, wake: wakeFor(context, task, backlog) };
  // A hold can last as long as a gate, and is no obstruction to report.
  if (isHeld(context, task.id)) return { dueInMs: HOLD_POLL_MS };

  // Counted only afterwards: a crash may lose a ring, but never counts one that did not go out.
  const result = await ring(context, task, 0);
  const ladder = withRing(backlog.ladder, result, context.clock.mark(), ladderRules(context));
  save(context, task.id, ladder);
  const wake = wakeFor(context, task, { ...backlog, ladder }, backlog.ladder);
  return { ring: { ...result, record: backlog.record.name }, dueInMs: ladder.waitMs, wake };
}

/** For a worker that proved to be at work just before it would have been stopped. */
export function doubtLadder(context: Context, id: string, cause: string): void {
  const ladder = ladderFile(context, id).readIfSound();
  if (ladder) save(context, id, withDoubt(ladder, cause));
}

export function resetLadder({ disk, home, host }: Context, id: string): void {
  for (const name of BOOKKEEPING.slice(0, host.watcher && 1)) disk.remove(taskPath(home, id, 'inbox', name));
}

/** A screen that cannot be read shows nothing here. It has to be read before any stop. */
async function glanceAt(context: Context, task: Task, { state, pane }: Agent): Promise<Glance | undefined> {
  if (state !== 'alive' || pane === undefined || listPending(context, task.id).length === 0) return undefined;
  const rung = settledRing(context, task.id);
  const seen =
    rung === undefined ? undefined : await lookAboveBox(context, task, pane).catch(() => undefined);
  return seen && rung !== undefined ? { ...seen, rung } : undefined;
}

function save(context: Context, id: string, ladder: Ladder): void {
  const { disk, clock, home } = context;
  ladderFile(context, id).write(ladder);
  if (context.host.watcher) return;
  const count = ringsMade(ladder);
  if (count > 0)
    disk.replace(
      taskPath(home, id, 'inbox', '.ring-state'),
      `${ladder.record}\t${count}\t${epochSeconds(clock)}\n`,
    );
  if (ladder.reported) disk.replace(taskPath(home, id, 'inbox', '.escalated'), `${ladder.record}\n`);
  else disk.remove(taskPath(home, id, 'inbox', '.escalated'));
}

function wakeFor(
  context: Context,
  task: Task,
  backlog: Backlog,
  beforeRing = backlog.ladder,
): LadderStep['wake'] {
  const { ladder, record, step } = backlog;
  const cause = ladder.reported ? undefined : causeOf(context, task, backlog, beforeRing);
  if (cause === undefined) return undefined;
  const trouble =
    step === 'gone'
      ? "is unhandled and the worker's agent has exited or its endpoint is missing, so the doorbell was not typed; recover the worker"
      : `still unhandled after ${ringsMade(ladder)} doorbell delivery attempts with an idle pane; inspect the worker`;
  return {
    reason: `stale: ${task.window} (unread firstmate instruction: ${recordPath(context, task.id, record)} ${trouble}) [auto-recovery: ${cause}]`,
    markReported: () => save(context, task.id, { ...ladder, reported: true }),
  };
}

/** Undefined while there is nothing to report, or recovery will do the reporting. */
function causeOf(
  context: Context,
  task: Task,
  { step, ladder }: Backlog,
  beforeRing: Ladder,
): string | undefined {
  switch (step) {
    case 'wait':
      return undefined;
    case 'ring': {
      const rules = ladderRules(context);
      if (isObstructed(ladder, rules)) return `the doorbell could not be rung: ${ladder.cause}`;
      return isObstructed(beforeRing, rules)
        ? `no doorbell proves a wedge while ${beforeRing.cause}`
        : undefined;
    }
    case 'ignored':
      return 'the worker takes turns, so it is not wedged';
    case 'unanswered':
    case 'gone':
      return exemptionOf(context, task, ladder)?.reason;
  }
}
