// Status lines and turn ends: wait for the turn, then surface, defer or absorb. Each wake costs the supervisor a
// model turn, so a status line shares one with the end of its turn. The grace is only the longest that it waits.

import type { Instant } from '../system/clock.ts';
import type { FileInfo } from '../system/disk.ts';
import { isSeen, markSeen, seenSize } from '../task/seen.ts';
import { decisionIn, lastStatusLine, openDecisions, statusLinesFrom } from '../task/status-log.ts';
import { isTaskId, soundTask, type Task } from '../task/task.ts';
import { readActivity } from '../worker/activity.ts';
import { activityOf, signallerOf } from './fleet.ts';
import { isAway, marker } from './marker.ts';
import { isRelevant, markSurfaced } from './status.ts';
import { guarded, logTriage } from './trouble.ts';
import type { Finding, Watch } from './watch.ts';

/** What is new in a signal, and how urgent it is. */
export interface News {
  /** It wakes the supervisor even if the worker is still at work. */
  readonly actionable: boolean;
  /** It does not wait for a batch. */
  readonly urgent: boolean;
  /** Only the main supervisor may handle it. */
  readonly decision: boolean;
}

const ROUTINE: News = { actionable: false, urgent: false, decision: false };
const UNREADABLE: News = { actionable: true, urgent: true, decision: false };

interface Waiting {
  readonly graceMs: number;
  /** Since the oldest unseen signal. */
  readonly waitedMs: number;
  /** When the unseen status and the unseen turn end were written, if there is one. */
  readonly statusAt: bigint | undefined;
  readonly turnEndAt: bigint | undefined;
  /** A shell makes the log a moment before it writes the first line. */
  readonly isStatusEmpty?: boolean;
  /** What the worker's own hooks say, if they say anything. */
  readonly turn: 'busy' | 'idle' | 'unknown';
  /** Since the status log or the busy record last changed. */
  readonly quietMs: number;
}

/** A hook may report idle just before it touches the turn-end file; an interrupted turn never touches it. */
const SETTLE_MS = 1000;

interface Signal extends SignalFile, News {
  readonly task: Task | undefined;
}

/** Every row of a wake repeats all its paths, so a wake of the whole fleet would be quadratic. */
const TASKS_PER_WAKE = 32;

export class SignalObserver {
  private readonly waitingSince = new Map<string, Instant>();

  constructor(private readonly watch: Watch) {}

  async *observe(ids: readonly string[], known?: ReadonlyMap<string, Task>): AsyncGenerator<Finding> {
    const { watch } = this;
    const ready: Signal[][] = [];
    for (const id of ids.filter(isTaskId)) {
      yield* guarded(watch, `the status of ${id}`, () => {
        const signals = this.takeReady(id, known ? known.get(id) : soundTask(watch, id));
        if (signals.length > 0) ready.push(signals);
        return [];
      });
    }
    for (let next = 0; next < ready.length; next += TASKS_PER_WAKE)
      yield* triage(watch, ready.slice(next, next + TASKS_PER_WAKE).flat());
  }

  isWaiting(id: string): boolean {
    return this.waitingSince.has(id);
  }

  private takeReady(id: string, task: Task | undefined): Signal[] {
    const { watch } = this;
    const files = unseenSignals(watch, id, task);
    const left = files.length === 0 || watch.mode === 'once' ? 0 : this.graceLeft(id, task, files);
    if (left > 0) {
      watch.agenda.add('signals', id, left);
      return [];
    }
    this.waitingSince.delete(id);
    return files.map((file) => ({ ...file, ...classify(watch, file, task), task }));
  }

  private graceLeft(id: string, task: Task | undefined, files: readonly SignalFile[]): number {
    const { watch } = this;
    const since = this.waitingSince.get(id) ?? watch.clock.mark();
    this.waitingSince.set(id, since);
    // A file's own age counts too, or watchers that keep being restarted would never get to the end.
    const ages = files.map(({ name }) => marker(watch, name).age());
    return remainingGrace({
      graceMs: watch.settings.signalGrace,
      waitedMs: Math.max(watch.clock.since(since), ...ages),
      statusAt: files.find(({ isStatus }) => isStatus)?.found.modifiedNs,
      turnEndAt: files.find(({ isStatus }) => !isStatus)?.found.modifiedNs,
      isStatusEmpty: files.some(({ isStatus, found }) => isStatus && found.size === 0),
      turn: task ? readActivity(watch, task).state : 'unknown',
      quietMs: Math.min(marker(watch, `${id}.busy-state`).age(), ...ages),
    });
  }
}

/** Milliseconds for which the signals should still be held back. */
export function remainingGrace(waiting: Waiting): number {
  const { graceMs, waitedMs, statusAt, turnEndAt, isStatusEmpty, turn, quietMs } = waiting;
  if (isStatusEmpty && waitedMs < SETTLE_MS) return SETTLE_MS - waitedMs;
  const left = Math.max(0, graceMs - waitedMs);
  // Some harnesses touch the file after every tool call, and others before they report idle.
  if (turn === 'busy') return left;
  if (turnEndAt !== undefined && turnEndAt >= (statusAt ?? 0n)) return 0;
  return turn === 'idle' ? Math.min(left, Math.max(0, SETTLE_MS - quietMs)) : left;
}

function classify(watch: Watch, file: SignalFile, task: Task | undefined): News {
  if (!file.isStatus) return ROUTINE;
  if (file.found.kind !== 'file') return UNREADABLE;
  try {
    if (watch.duties.signals) return watch.duties.signals.classify(watch, file);
    // A routine line hides none that came before it, unless it has answered that one.
    const lines = statusLinesFrom(watch, file.id, seenSize(watch, file.name, file.found));
    const actionable =
      task?.kind === 'secondmate' ||
      hasNews(watch, lines) ||
      isRelevant(watch, lastStatusLine(watch, file.id));
    return { ...ROUTINE, actionable };
  } catch {
    return UNREADABLE;
  }
}

/** Whether any of these lines is the supervisor's business. A question that has been answered meanwhile is not. */
export function hasNews(watch: Watch, lines: readonly string[]): boolean {
  const openers = new Set([...openDecisions(watch.env, lines).values()].map(({ index }) => index));
  return lines.some(
    (line, index) => isRelevant(watch, line) && (openers.has(index) || decisionIn(line, index) === undefined),
  );
}

async function* triage(watch: Watch, signals: readonly Signal[]): AsyncGenerator<Finding> {
  const names = signals.map(({ name }) => name);
  const decisions = signals.filter(({ decision }) => decision).map(({ name }) => name);
  const finding = signalFinding(watch, names, decisions);
  const absorb = (): void => {
    for (const { name, found } of signals) markSeen(watch, name, found);
  };
  const commit = (): void => {
    absorb();
    for (const { id, isStatus, found } of signals)
      if (isStatus && found.kind === 'file') markSurfaced(watch, id);
  };
  if (isAway(watch)) yield { ...finding, commit };
  else if (await isBenign(watch, signals)) {
    absorb();
    logTriage(watch, `absorbed benign ${finding.reason}`);
  } else if (!signals.some(({ urgent }) => urgent) && watch.duties.signals?.defer(watch, names)) commit();
  else yield { ...finding, commit };
}

/** A routine signal is dropped only on proof that its worker is still at work. */
async function isBenign(watch: Watch, signals: readonly Signal[]): Promise<boolean> {
  if (signals.some(({ actionable }) => actionable)) return false;
  const onlyTurnEnds = !signals.some(({ isStatus }) => isStatus);
  const stopped: Task[] = [];
  for (const [id, task] of new Map(signals.map(({ id, task }) => [id, task]))) {
    if ((await activityOf(watch, id, task)) === 'working') continue;
    if (task === undefined || !onlyTurnEnds) return false;
    stopped.push(task);
  }
  return stopped.length === 0 || (watch.duties.signals?.canPassOver(watch, stopped) ?? false);
}

/** A task signals through two files: its status log, and the file that its hooks touch as a turn ends. */
export interface SignalFile {
  readonly id: string;
  /** Its name in state/. */
  readonly name: string;
  readonly isStatus: boolean;
  readonly found: FileInfo;
}

/** The status log first. `task` is undefined where the id has no record. */
function unseenSignals(watch: Watch, id: string, task: Task | undefined): SignalFile[] {
  return [`${id}.status`, ...turnEndNames(watch, id, task)].flatMap((name) => {
    const found = watch.disk.stat(marker(watch, name).path);
    return found && !isSeen(watch, name, found)
      ? [{ id, name, isStatus: name === `${id}.status`, found }]
      : [];
  });
}

/** Milliseconds since the task's last turn ended, or since its launch if none has. */
export function turnAge(watch: Watch, task: Task): number {
  const names = [...turnEndNames(watch, task.id, task), `${task.id}.meta`];
  return Math.min(...names.map((name) => marker(watch, name).age()));
}

/** One row for each file. Those in `decisions` are marked as the main supervisor's to answer. */
export function signalFinding(
  watch: Watch,
  names: readonly string[],
  decisions: readonly string[] = [],
): Finding {
  const paths = names.map((name) => marker(watch, name).path).join(' ');
  const payloadOf = (name: string): string =>
    `${decisions.includes(name) ? 'needs-decision' : 'signal'}: ${paths}`;
  return {
    reason: `signal: ${paths}`,
    wakes: names.map((name) => ({ kind: 'signal', key: name, payload: payloadOf(name) })),
    tasks: [...new Set(names.flatMap((name) => signallerOf(name) ?? []))],
  };
}

/** Where turn ends carry a generation, those of an earlier worker or of a task that is gone are no news. */
function turnEndNames(watch: Watch, id: string, task: Task | undefined): string[] {
  if (!watch.host.signals?.turnEndsCarryGeneration(watch)) return [`${id}.turn-ended`];
  if (task === undefined) return [];
  const own = /^[\w.-]+$/.test(task.generation) ? [`${id}.turn-ended.${task.generation}`] : [];
  return [...own, `${id}.turn-ended`];
}
