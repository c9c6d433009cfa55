// A raw command can be given no arguments, so as in FirstMate its hooks go where the agent looks by itself.
import { dirname, join } from 'node:path';
import type { Wired } from '../harness/wirings/wiring.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { hideFromGit } from './bridges/token.ts';

/** A file of the user's own stays as it is. FirstMate's would report for a generation that has ended. */
export async function placeSettings(context: Context, task: Task, { settings }: Wired): Promise<void> {
  const { disk, home } = context;
  if (settings === undefined || home.checkout === undefined) return;
  const path = join(task.worktree, settings.name);
  if (disk.read(path)?.includes('/fm-busy-event.sh') === false) return;
  await hideFromGit(context, task, settings.name);
  disk.makeDirectory(dirname(path));
  disk.replace(path, settings.text);
}
