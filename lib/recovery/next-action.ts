import { rowOf } from '../system/reasons.ts';
import type { Context } from '../task/home.ts';
import { attachCommand } from '../task/pane.ts';
import type { Task } from '../task/task.ts';
import type { Conclusion } from './decide.ts';

/** Only in a FirstMate checkout does a relaunch need a note. */
export function relaunchCommand(id: string, standalone: boolean): string {
  return `fm-control ${id} relaunch${standalone ? '' : ' --note "<what the next worker should know>"'}`;
}

/** One line for a person or a supervising agent. */
export function nextAction({ host }: Context, task: Task, { disposition, reason }: Conclusion): string {
  const { id } = task;
  switch (disposition) {
    case 'none':
    case 'cancelled':
    case 'recovered':
      return 'nothing';
    case 'completed':
      return `review and deliver the work in ${task.worktree}`;
    case 'verifying':
      return `wait, or follow it: fm-control ${id} recover --wait`;
    case 'settled':
      return `check that the instruction was carried out: ${attachCommand(task)}`;
    case 'deferred':
    case 'retry-eligible':
      return `the watcher tries again; to try now: fm-control ${id} recover`;
    case 'escalated':
      if (rowOf(reason).ask === 'answer') return `answer the dialog: ${attachCommand(task)}`;
      return rowOf(reason).ask === 'remove'
        ? `remove the obstacle, then: fm-control ${id} recover`
        : `look at the worker (${attachCommand(task)}), then: ${relaunchCommand(id, host.upkeep === undefined)}`;
  }
}
