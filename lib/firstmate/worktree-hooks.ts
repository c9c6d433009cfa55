// FirstMate keeps some agents' hooks in the worktree. Left there, an earlier worker's would speak for its successor.
import { basename, dirname, join } from 'node:path';
import type { Wired } from '../harness/wirings/wiring.ts';
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { hideFromGit, nameToken, pointerPath, removeToken } from './bridges/token.ts';

const HOOK_FILES = ['.claude/settings.local.json', '.opencode/plugins/fm-busy-state.js'];
const REPORTS_TURNS = /fm-busy-event\.sh|FM_REPORT_TURN/;

/** For a launch. Only a raw command brings `settings`, and a file of the user's own takes precedence. */
export async function renewWorktreeHooks(context: Context, task: Task, { settings }: Wired): Promise<void> {
  const { disk, home } = context;
  if (home.checkout === undefined) return;
  for (const name of HOOK_FILES) await setHooksAside(context, task, name);
  for (const [agent, registry] of Object.entries(registries(context)))
    removeToken(context, task, { agent, registry, name: nameToken(context, task.id, agent) });
  disk.remove(join(home.state, `${task.id}.muse-session-current`));
  if (settings === undefined || disk.stat(join(task.worktree, settings.name))) return;
  await hideFromGit(context, task, settings.name);
  disk.makeDirectory(dirname(join(task.worktree, settings.name)));
  disk.create(join(task.worktree, settings.name), settings.text);
}

/** Whether a hook from FirstMate's own spawn marks the turn ends of an agent that we read from its log. */
export function hasTurnEndHook(context: Context, task: Task): boolean {
  const agents = Object.keys(registries(context));
  return agents.some(
    (agent) => task.harness.startsWith(agent) && context.disk.stat(pointerPath(task, agent)),
  );
}

/** The agent may have added to the file, so it is kept. One that git sees is part of the work, and stays. */
async function setHooksAside({ disk, git, home }: Context, task: Task, name: string): Promise<void> {
  const path = join(task.worktree, name);
  if (disk.stat(path)?.kind !== 'file' || !REPORTS_TURNS.test(`${disk.read(path)}`)) return;
  const ignored = await git.run(task.worktree, ['check-ignore', '--quiet', name]);
  if (ignored.exitCode === 1) return;
  outputOf('git', ignored);
  disk.move(path, taskPath(home, task.id, 'launch', `before-${task.generation}.${basename(name)}`));
}

function registries({ env: { HOME = '', GROK_HOME } }: Context): Record<string, string> {
  return {
    grok: join(GROK_HOME || join(HOME, '.grok'), 'hooks/fm-turn-end.d'),
    kimi: join(HOME, '.kimi-code/fm-turn-end.d'),
  };
}
