// The home as one poll finds it: one listing, each task record read once, and which workers are at work.
import { LAUNCH_SOURCE, readBusy } from '../agents/busy-record.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { taskPath } from '../task/paths.ts';
import {
  endpointProblem,
  findTask,
  idsWith,
  isLocalWorker,
  isTaskId,
  MAX_TASKS,
  type Task,
  targetOf,
} from '../task/task.ts';
import { readActivity } from '../worker/activity.ts';
import type { Watch } from './watch.ts';
import { isReportedGone } from './workers.ts';

export interface Fleet {
  /** Everything in state/, sorted. */
  readonly names: readonly string[];
  /** Every record that could be read, in order of id. */
  readonly tasks: ReadonlyMap<string, Task>;
  /** What is wrong with a record, by id. One that could be read is still watched as far as it allows. */
  readonly damaged: ReadonlyMap<string, string>;
  /** The ids that have a status log or a turn-end file, with a record or without. */
  readonly signalling: readonly string[];
}

/** Only a host can know of a pause, or of a pipeline that has finished. A status line is no proof of work. */
export type WorkEvidence = 'working' | 'paused' | 'run-done' | 'none';

const SIGNAL_FILE = /^([^.].*)\.(?:status|turn-ended(?:\..+)?)$/;

/** The task that a name in state/ signals for, if it is a signal file. */
export function signallerOf(name: string): string | undefined {
  return SIGNAL_FILE.exec(name)?.[1];
}

/** `known` are records that have not changed. */
export function readFleet(watch: Watch, known: ReadonlyMap<string, Task> = new Map()): Fleet {
  const names = watch.disk.list(watch.home.state).sort();
  const ids = idsWith(names, '.meta');
  if (ids.length > MAX_TASKS) {
    const excess = `${watch.home.state} holds ${ids.length} tasks, and the limit is ${MAX_TASKS} to a home`;
    throw new Refusal('too-many-tasks', `${excess}; tear down finished tasks, or use a second home`);
  }
  const tasks = new Map<string, Task>();
  const damaged = new Map<string, string>();
  for (const id of ids) {
    try {
      const task = known.get(id) ?? findTask(watch, id);
      if (task) tasks.set(id, task);
      const problem = task && !known.has(id) && isLocalWorker(task) && endpointProblem(task);
      if (problem) damaged.set(id, `${taskPath(watch.home, id, 'meta')} is damaged: ${problem}`);
    } catch (error) {
      damaged.set(id, messageOf(error));
    }
  }
  const signalling = [...new Set(names.flatMap((name) => signallerOf(name) ?? []))].filter(isTaskId);
  return { names, tasks, damaged, signalling };
}

export function hasTerminal(task: Task): boolean {
  return targetOf(task) !== '';
}

/** By the best evidence that this home has. */
export async function activityOf(watch: Watch, id: string, task: Task | undefined): Promise<WorkEvidence> {
  const asked = await watch.duties.askActivity?.(watch, id);
  return asked ?? (task && isInTurn(watch, task) && !isReportedGone(watch, task) ? 'working' : 'none');
}

export function isInTurn(watch: Watch, task: Task): boolean {
  const { state } = readActivity(watch, task);
  if (state !== 'unknown' || !watch.duties.panes?.believesLaunch) return state === 'busy';
  const record = readBusy(watch, task.id);
  return record?.source === LAUNCH_SOURCE && record.state === 'busy';
}
