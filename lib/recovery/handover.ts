import { summarizeSweep } from '../pr-sweep/sweep.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';

/** The part of the successor's progress note that the transaction does not write itself. */
export async function handoverNote(context: Context, task: Task, note: string): Promise<string> {
  const repository = await context.git.locate(task.worktree);
  const sweep = repository && summarizeSweep(context, repository);
  if (sweep === undefined) return note;
  // No phase: the old worker can still move the sweep on before it is stopped.
  const advice = [
    "The earlier worker was part-way through a pull request's feedback, and what it decided is saved.",
    'Do not commit, push, reply or resolve by hand, or something may be done twice.',
    `Run \`${sweep.resume}\`, and then the command on the last line of each output.`,
  ];
  return `${note}\n\n${advice.join(' ')}`;
}
