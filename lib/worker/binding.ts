import { RecordFile } from '../custody/record.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { type Binding, bindingSchema } from './binding.schema.ts';

export function bindingFile({ disk, home }: Context, id: string): RecordFile<Binding> {
  return new RecordFile(disk, taskPath(home, id, 'launch', 'worker.json'), bindingSchema);
}

/** Undefined for a generation that FirstMate's own scripts started. */
export function readBinding(context: Context, { id, generation }: Task): Binding | undefined {
  const binding = bindingFile(context, id).readIfSound();
  return binding?.generation === generation ? binding : undefined;
}

export function wasExited(context: Context, task: Task): boolean {
  return readBinding(context, task)?.exited ?? false;
}

/** Says that the generation is being ended on purpose, so that its death is neither reported nor repaired. */
export function markExited(context: Context, task: Task): void {
  const unbound = {
    version: 1,
    generation: task.generation,
    agent: null,
    launcher: null,
    profile: null,
  } as const;
  bindingFile(context, task.id).write({ ...(readBinding(context, task) ?? unbound), exited: true });
}
