// state/<id>.launch/worker.json: the processes that run the task's generation, and what they were started with.

import type { Context } from '../task/home.ts';
import { taskPath, taskRecord } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { type Profile, type WorkerRecord, workerSchema } from './record.schema.ts';

/** Undefined for a generation that FirstMate's own scripts started. A damaged record is refused. */
export function readWorkerRecord(context: Context, { id, generation }: Task): WorkerRecord | undefined {
  const record = workerRecordFile(context, id).read();
  return record?.generation === generation ? record : undefined;
}

/** A generation that was ended on purpose is neither reported dead nor recovered. Damage makes its agent unknown. */
export function wasExited(context: Context, task: Task): boolean {
  const record = workerRecordFile(context, task.id).readIfSound();
  if (record?.generation === task.generation && record.exited) return true;
  return context.disk.stat(exitNotePath(context, task)) !== undefined;
}

/** An empty file needs no block, so most full disks still take one. */
export function noteExitWithoutSpace(context: Context, task: Task): void {
  context.disk.makeDirectory(taskPath(context.home, task.id, 'launch'));
  context.disk.touch(exitNotePath(context, task));
}

function exitNotePath({ home }: Context, { id, generation }: Task): string {
  return taskPath(home, id, 'launch', `${encodeURIComponent(generation)}.exited`);
}

/** What the task was last launched with, in any generation. */
export function lastProfile(context: Context, id: string): Profile | undefined {
  return workerRecordFile(context, id).read()?.profile ?? undefined;
}

export function updateWorkerRecord(context: Context, task: Task, change: Partial<WorkerRecord>): void {
  const unbound = {
    agent: null,
    launcher: null,
    profile: lastProfile(context, task.id) ?? null,
    survivors: [],
    exited: false,
  };
  const current = readWorkerRecord(context, task) ?? { version: 1, generation: task.generation, ...unbound };
  workerRecordFile(context, task.id).write({ ...current, ...change });
}

export const workerRecordFile = taskRecord(workerSchema, 'launch', 'worker.json');
