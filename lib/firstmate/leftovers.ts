// What tied an earlier worker to FirstMate outside our own wiring. Left in place, it would speak for its successor.
import { basename, join } from 'node:path';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { nameToken, removeToken } from './bridges/token.ts';
import { CLAUDE_SETTINGS } from './equipment.ts';

const HOOK_FILES = [CLAUDE_SETTINGS, '.opencode/plugins/fm-busy-state.js'];
const REPORTS_TURNS = /fm-busy-event\.sh|\.launch\/report-turn/;

/** For a relaunch, once the last worker has stopped. */
export async function retireLeftovers(context: Context, task: Task): Promise<void> {
  const { disk, home } = context;
  if (home.checkout === undefined) return;
  for (const name of HOOK_FILES) await setHooksAside(context, task, name);
  revokeTokens(context, task);
  disk.remove(join(home.state, `${task.id}.muse-session-current`));
}

/** The agent may have added to the file, so it is kept. One that git sees is part of the work, and stays. */
async function setHooksAside({ disk, git, home }: Context, task: Task, name: string): Promise<void> {
  const path = join(task.worktree, name);
  if (disk.stat(path)?.kind !== 'file' || !REPORTS_TURNS.test(`${disk.read(path)}`)) return;
  if ((await git.run(task.worktree, ['check-ignore', '--quiet', name])).exitCode !== 0) return;
  disk.makeDirectory(taskPath(home, task.id, 'launch'));
  disk.move(path, taskPath(home, task.id, 'launch', `before-${task.generation}.${basename(name)}`));
}

function revokeTokens(context: Context, task: Task): void {
  const { HOME = '', GROK_HOME } = context.env;
  const registries = {
    grok: join(GROK_HOME || join(HOME, '.grok'), 'hooks/fm-turn-end.d'),
    kimi: join(HOME, '.kimi-code/fm-turn-end.d'),
  };
  for (const [agent, registry] of Object.entries(registries))
    removeToken(context, task, { agent, registry, name: nameToken(context, task.id, agent) });
}
