// What a verb works on: a task, or a worktree.

import { openWorkplace, type Workplace } from '../branch/workplace.ts';
import { type GuardedAction, refuseGateAgent, withLeaseGuard } from '../claims/authority.ts';
import type { System } from '../system/system.ts';
import { type Context, openHome } from '../task/home.ts';
import { attachCommand } from '../task/pane.ts';
import { loadTask, type Task } from '../task/task.ts';
import { lastEvent } from '../task/timeline.ts';
import { diagnose, showProgress } from './output.ts';
import type { Arguments } from './verb.ts';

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

/** Spread into the options of each verb that works on a worktree. */
export const WORKPLACE_OPTIONS = {
  C: { type: 'text', describe: 'Work in this worktree instead of the current directory' },
  task: { type: 'text', describe: 'Work in the worktree of this task' },
} as const;

export function workplaceFrom(
  system: System,
  { C: directory, task }: Arguments<typeof WORKPLACE_OPTIONS>['options'],
): Promise<Workplace> {
  return openWorkplace(system, { directory, task });
}

export function warnOfDialog(task: Task, dialog: string | null | undefined): void {
  if (dialog)
    diagnose('warning', `the agent waits in a dialog; answer it (${attachCommand(task)}): ${dialog}`);
}
