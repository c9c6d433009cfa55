import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';

/** The part of the successor's progress note that the transaction does not write itself. */
export async function handoverNote(_context: Context, _task: Task, note: string): Promise<string> {
  return note;
}
