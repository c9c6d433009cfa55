// How long the oldest instruction has waited, and what that shows. The watcher and `recover` read it alike.
import { RecordFile } from '../custody/record.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import { configWord, durationSetting, numberSetting } from '../task/settings.ts';
import { isDeclaredWait, isWorkerLine, lastStatusLine } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { type Agent, isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/binding.ts';
import { readTurn, type Turn } from '../worker/turn.ts';
import { type Ladder, ladderSchema } from './ladder.schema.ts';
import { listPending, type RecordRef, recordPath } from './records.ts';
import { type LadderRules, newLadder, nextRung, type Rung, withMark } from './rungs.ts';

export interface Stall {
  readonly record: RecordRef;
  readonly writtenMs: number;
  /** `gone` is a worker proven dead with the record past its grace. */
  readonly rung: Rung | 'gone';
  readonly ladder: Ladder;
  /** The ladder differs from the one on disk. */
  readonly unsaved: boolean;
  readonly turn: Turn;
  /** When time alone will next change the rung. */
  readonly dueInMs: number | undefined;
}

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
export function readStall(context: Context, task: Task, agent: Agent): Stall | undefined {
  const { clock, disk, home } = context;
  const [record] = listPending(context, task.id);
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
  const ladder = isCurrent
    ? withMark(stored, mark)
    : newLadder({
        record: record.name,
        generation: task.generation,
        mark,
        since: clock.mark(),
        waitMs: graceLeft(Math.max(writtenMs, launchedMs())),
      });

  const waitedMs = clock.since(ladder.since);
  const leftMs = isGone(agent)
    ? Math.min(graceLeft(writtenMs), ladder.waitMs - waitedMs)
    : ladder.waitMs - waitedMs;
  const goneRung = leftMs > 0 ? 'wait' : 'gone';
  const rung = isGone(agent) ? goneRung : nextRung(ladder, turn.state === 'busy', waitedMs, rules);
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

/** Why a stalled worker is the supervisor's business and not recovery's, if it is. */
export function exemptionOf(context: Context, task: Task): { code: string; reason: string } | undefined {
  if (wasExited(context, task))
    return { code: 'worker-exited', reason: 'the worker was ended with fm-control exit' };
  const status = lastStatusLine(context, task.id, isWorkerLine);
  if (isDeclaredWait(context, status))
    return { code: 'declared-wait', reason: `the worker is waiting (${status.slice(0, 200)})` };
  return recoveryMode(context) === 'off'
    ? { code: 'recovery-off', reason: 'config/auto-recovery is off' }
    : undefined;
}
