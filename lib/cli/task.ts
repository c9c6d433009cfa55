import { type GuardedAction, refuseGateAgent, withLeaseGuard } from '../claims/authority.ts';
import type { System } from '../system/system.ts';
import { type Context, openHome } from '../task/home.ts';
import { loadTask, type Task } from '../task/task.ts';
import { lastEvent } from '../task/timeline.ts';
import { showProgress } from './progress.ts';

/** The home, and the task that a verb's first word names. */
export function openTask(system: System, words: readonly string[]): { context: Context; task: Task } {
  const context = openHome(system);
  return { context, task: loadTask(context, words[0] ?? '') };
}

/** As `openTask`, behind the guards that FirstMate puts before every change to a task. */
export async function changeTask<T>(
  system: System,
  words: readonly string[],
  action: GuardedAction,
  work: (context: Context, task: Task) => Promise<T>,
): Promise<T> {
  await refuseGateAgent(system);
  const { context, task } = openTask(system, words);
  return withLeaseGuard(context, task.id, action, () => work(context, task));
}

/** Progress that follows the task's timeline from now on. */
export function showTaskProgress(context: Context, id: string, doing: string): void {
  const startedMs = context.clock.now();
  showProgress(() => {
    const event = lastEvent(context, id);
    return event && Date.parse(event.at) >= startedMs ? `${doing}: ${event.text}` : doing;
  });
}
