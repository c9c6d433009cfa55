// How long the oldest instruction has waited, and what that shows. The watcher and `recover` read it alike.
import { RecordFile } from '../custody/record.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import { configWord, durationSetting, numberSetting } from '../task/settings.ts';
import { isDeclaredWait, isPause, isWorkerLine, lastStatusLine, workerLogEnd } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { type Activity, readTurn, SIDE_WORK } from '../worker/activity.ts';
import { type Agent, isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/binding.ts';
import { type Ladder, ladderSchema } from './ladder.schema.ts';
import { wasReceived } from './native-doorbell.ts';
import { listPending, type RecordRef, recordPath } from './records.ts';
import {
  type LadderRules,
  newLadder,
  nextRung,
  type Rung,
  withAnswer,
  withDoubt,
  withMark,
  withScreen,
} from './rungs.ts';

export interface Stall {
  readonly record: RecordRef;
  readonly writtenMs: number;
  /** `gone` is a worker proven dead with the record past its grace. */
  readonly rung: Rung | 'gone';
  readonly ladder: Ladder;
  /** The ladder differs from the one on disk. */
  readonly unsaved: boolean;
  readonly turn: Activity;
  /** When time alone will next change the rung. */
  readonly dueInMs: number | undefined;
}

/** What a look at the pane found, with no doorbell still being drawn. */
export interface Glance extends Pick<NonNullable<Ladder['screen']>, 'digest' | 'rung'> {
  /** The agent has a way to show a turn on its screen, and does not. */
  readonly showsRest: boolean;
}

// Every agent that shows its turns animates them.
const LONGEST_STILL_TURN_MS = 60_000;

export function ladderRules({ env }: Context): LadderRules {
  return {
    graceMs: durationSetting(env, 'FM_TASK_INBOX_GRACE_SECS', 90),
    rings: numberSetting(env, 'FM_TASK_INBOX_RING_MAX', 3),
  };
}

export function ladderFile({ disk, home }: Context, id: string): RecordFile<Ladder> {
  return new RecordFile(disk, taskPath(home, id, 'inbox', '.ladder.json'), ladderSchema, { durable: false });
}

export function recoveryMode(context: Context): 'on' | 'observe' | 'off' {
  return configWord(context, 'auto-recovery', ['on', 'observe', 'off']);
}

/** Undefined when no instruction waits. It writes nothing. */
export function readStall(context: Context, task: Task, agent: Agent, glance?: Glance): Stall | undefined {
  const { clock, disk, home } = context;
  const pending = listPending(context, task.id);
  const [record] = pending;
  const writtenMs = record && disk.stat(recordPath(context, task.id, record))?.modifiedMs;
  if (record === undefined || writtenMs === undefined) return undefined;

  const rules = ladderRules(context);
  const graceLeft = (fromMs: number): number =>
    Math.min(rules.graceMs, Math.max(0, fromMs + rules.graceMs - clock.now()));
  const turn = readTurn(context, task);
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

  const waitedMs = clock.since(ladder.since);
  const leftMs = isGone(agent)
    ? Math.min(graceLeft(writtenMs), ladder.waitMs - waitedMs)
    : ladder.waitMs - waitedMs;
  const goneRung = leftMs > 0 ? 'wait' : 'gone';
  const rung = isGone(agent)
    ? goneRung
    : nextRung(ladder, turn.state === 'busy' && !isAtRest, waitedMs, rules);
  return {
    record,
    writtenMs,
    rung,
    ladder,
    unsaved: ladder !== stored,
    turn,
    dueInMs: leftMs > 0 ? leftMs : undefined,
  };
}

/** Notes a `paused` that is older than an instruction, since what recovery adds to the log hides its age. */
function withPause(context: Context, { id }: Task, ladder: Ladder, newest: RecordRef): Ladder {
  const { disk, home } = context;
  const loggedNs = disk.stat(taskPath(home, id, 'status'))?.modifiedNs;
  const isOlder =
    loggedNs !== undefined && loggedNs < (disk.stat(recordPath(context, id, newest))?.modifiedNs ?? 0n);
  if (!isOlder || !isPause(context, lastStatusLine(context, id, isWorkerLine))) return ladder;
  const pausedAt = workerLogEnd(context, id);
  return pausedAt === ladder.pausedAt ? ladder : { ...ladder, pausedAt, unanswered: 0, answered: 0 };
}

/** Why a stalled worker is the supervisor's business and not recovery's, if it is. */
export function exemptionOf(
  context: Context,
  task: Task,
  ladder = ladderFile(context, task.id).readIfSound(),
): { code: string; reason: string } | undefined {
  if (wasExited(context, task))
    return { code: 'worker-exited', reason: 'the worker was ended with fm-control exit' };
  const status = lastStatusLine(context, task.id, isWorkerLine);
  const isOvertaken = ladder?.answered === 0 && ladder.pausedAt === workerLogEnd(context, task.id);
  if (isDeclaredWait(context, status) && !isOvertaken)
    return { code: 'declared-wait', reason: `the worker is waiting (${status.slice(0, 200)})` };
  return recoveryMode(context) === 'off'
    ? { code: 'recovery-off', reason: 'config/auto-recovery is off' }
    : undefined;
}
