import { randomBytes } from 'node:crypto';
import { basename, dirname, join, resolve } from 'node:path';
import type { LaunchExtras } from '../agents/kind.ts';
import { readLine } from '../system/disk.ts';
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';

const HOOK_FILES = ['.claude/settings.local.json', '.opencode/plugins/fm-busy-state.js'];
const REPORTS_TURNS = /fm-busy-event\.sh|FM_REPORT_TURN/;

/** Left there, an earlier worker's would speak for its successor. A file of the user's own outranks `settings`. */
export async function renewWorktreeHooks(
  context: Context,
  task: Task,
  { settings }: Pick<LaunchExtras, 'settings'>,
): Promise<void> {
  const { disk, home } = context;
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

export interface Token {
  readonly agent: string;
  readonly registry: string;
  readonly name: string;
}

const pointerPath = ({ worktree }: Task, agent: string): string => join(worktree, `.fm-${agent}-turnend`);
const namePath = ({ home }: Context, id: string, agent: string): string =>
  join(home.state, `${id}.${agent}-turnend-token`);

/** A task keeps one name through its relaunches, so that its record and state/ agree at every moment. */
export function nameToken(context: Context, id: string, agent: string): string {
  const known = readLine(context.disk, namePath(context, id, agent));
  return /^fm\.\w{12}$/.test(known) ? known : `fm.${randomBytes(6).toString('hex')}`;
}

/** Teardown refuses a record that names a token which state/ does not. */
export function keepTokenName(context: Context, { id }: Task, { agent, name }: Token): void {
  context.disk.replace(namePath(context, id, agent), `${name}\n`, { durable: true });
}

export async function plantToken(context: Context, task: Task, token: Token, content: string): Promise<void> {
  const { disk } = context;
  const { agent, registry, name } = token;
  disk.makeDirectory(registry);
  keepTokenName(context, task, token);
  disk.replace(join(registry, name), content);
  await hideFromGit(context, task, basename(pointerPath(task, agent)));
  disk.replace(pointerPath(task, agent), `token=${name}\n`);
}

export function removeToken(context: Context, task: Task, { agent, registry, name }: Token): void {
  context.disk.remove(pointerPath(task, agent));
  context.disk.remove(join(registry, name));
  context.disk.remove(namePath(context, task.id, agent));
}

export async function hideFromGit({ disk, git }: Context, { worktree }: Task, name: string): Promise<void> {
  const path = resolve(worktree, await git.output(worktree, ['rev-parse', '--git-path', 'info/exclude']));
  const text = `${disk.read(path) ?? ''}`;
  if (text.split(/\r?\n/).includes(name)) return;
  disk.makeDirectory(dirname(path));
  disk.append(path, `${/[^\n]$/.test(text) ? '\n' : ''}${name}\n`, { mode: 0o644 });
}
