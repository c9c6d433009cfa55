// FirstMate hooks some agents globally. Such a hook finds its task by a pointer in the worktree, which names a
// token in a registry. Teardown finds the token through state/.
import { randomBytes } from 'node:crypto';
import { basename, dirname, join, resolve } from 'node:path';
import { readLine } from '../../system/disk.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';

export interface Token {
  readonly agent: string;
  readonly registry: string;
  readonly name: string;
}

export const pointerPath = ({ worktree }: Task, agent: string): string =>
  join(worktree, `.fm-${agent}-turnend`);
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
