// The signs that a task's work is not finished. They are a courtesy: removing a worktree loses nothing either way.
import { join } from 'node:path';
import type { Repository } from '../../system/git.ts';
import { readWorktree, whyUnclean } from '../../system/git-status.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import { realWorktree } from '../../task/task.ts';
import { RETIRED_REFS, readHead } from './objects.ts';
import { findRegistration } from './remove.ts';

// Names a commit or a stash that none of a repository's remotes or tags has.
const UNPUSHED = [
  'rev-list',
  '-1',
  '--ignore-missing',
  'HEAD',
  'refs/stash',
  '--branches',
  '--not',
  '--remotes',
  '--tags',
  '--',
];

/** Why some work is in no commit of the project's repository, if any is. */
export async function findUnsaved(
  context: Context,
  { id }: Task,
  worktree: Repository,
): Promise<string | undefined> {
  const { topLevel } = worktree;
  const state = await readWorktree(context, worktree);
  const unclean = whyUnclean(state);
  if (unclean) return `${unclean}; commit or remove that in ${topLevel}`;
  const stash = await findStash(context, topLevel, [`fm/${id}`, state.branch ?? '(no branch)']);
  if (stash) return `it has stashed work (${stash}); apply or drop that in ${topLevel}`;
  return undefined;
}

/** The project's commits may name a submodule's, which nobody else could then check out. */
export async function findUnpushed(context: Context, worktree: string): Promise<string | undefined> {
  const { disk, git } = context;
  const listing = await git.output(worktree, ['ls-files', '--stage', '-z']);
  for (const entry of listing.split('\0').filter((each) => each.startsWith('160000 '))) {
    const path = entry.slice(entry.indexOf('\t') + 1);
    if (disk.stat(join(worktree, path, '.git')) === undefined) continue;
    if ((await git.output(join(worktree, path), UNPUSHED)) !== '') return path;
    const inner = await findUnpushed(context, join(worktree, path));
    if (inner) return join(path, inner);
  }
  return undefined;
}

/** The task's branch, its worktree's HEAD, and each detached HEAD that was left behind on no branch. */
export async function findTips(context: Context, task: Task, present: boolean): Promise<string[]> {
  const { git } = context;
  const isAnothers = !present && context.disk.stat(task.worktree) !== undefined;
  const own = isAnothers ? undefined : findRegistration(context.disk, task, realWorktree(context, task));
  const head = own && (await readHead(context, own));
  const named = [
    'rev-list',
    '--no-walk',
    '--ignore-missing',
    `refs/heads/fm/${task.id}`,
    ...(head ? [head] : []),
    '--',
  ];
  const tips = (await git.output(task.project, named)).split('\n');
  const moves =
    present && head ? await git.output(task.worktree, ['log', '-g', '--format=%gs', 'HEAD', '--']) : '';
  for (const [, left = ''] of moves.matchAll(/^checkout: moving from ([\da-f]{40,64}) /gm)) {
    const lasting = ['--branches', '--remotes', `--glob=${RETIRED_REFS}`];
    const stray = ['rev-list', '-1', '--ignore-missing', left, '--not', ...lasting, '--'];
    tips.push(await git.output(task.project, stray));
  }
  return [...new Set(tips)].filter(Boolean);
}

/** All worktrees share one stash, so an entry is the task's by the branch that it was made on. */
async function findStash(
  { git }: Context,
  worktree: string,
  branches: string[],
): Promise<string | undefined> {
  const entries = (await git.output(worktree, ['stash', 'list', '--format=%gd %s'])).split('\n');
  return entries.find((entry) => branches.includes(/^\S+ (?:WIP on|On) ([^:]+):/.exec(entry)?.[1] ?? ''));
}
