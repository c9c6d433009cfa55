import { RecordFile } from '../custody/record.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { type Binding, bindingSchema, type Profile } from './binding.schema.ts';

/** Undefined for a generation that FirstMate's own scripts started. A damaged record is refused. */
export function readBinding(context: Context, { id, generation }: Task): Binding | undefined {
  const binding = bindingFile(context, id).read();
  return binding?.generation === generation ? binding : undefined;
}

/** A generation that was ended on purpose is neither reported dead nor recovered. Damage makes its agent unknown. */
export function wasExited(context: Context, { id, generation }: Task): boolean {
  const binding = bindingFile(context, id).readIfSound();
  return binding?.generation === generation && binding.exited;
}

/** What the task was last launched with, in any generation. */
export function lastProfile(context: Context, id: string): Profile | undefined {
  return bindingFile(context, id).read()?.profile ?? undefined;
}

export function amendBinding(context: Context, task: Task, change: Partial<Binding>): void {
  const unbound = {
    agent: null,
    launcher: null,
    profile: lastProfile(context, task.id) ?? null,
    survivors: [],
    exited: false,
  };
  const current = readBinding(context, task) ?? { version: 1, generation: task.generation, ...unbound };
  bindingFile(context, task.id).write({ ...current, ...change });
}

export function bindingFile({ disk, home }: Context, id: string): RecordFile<Binding> {
  return new RecordFile(disk, taskPath(home, id, 'launch', 'worker.json'), bindingSchema);
}
