// Everything in a worktree that removing it could lose.

import { join } from 'node:path';
import type { Repository } from '../../system/git.ts';
import { listPaths, readWorktree, whyUnclean } from '../../system/git-status.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import { listHiddenChanges, listIgnored, listModules, listSubmodules } from './unseen.ts';

// Names a commit or a stash that none of a repository's remotes has.
const UNPUSHED = [
  'rev-list',
  '-1',
  '--ignore-missing',
  'HEAD',
  'refs/stash',
  '--branches',
  '--not',
  '--remotes',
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
  return (await findUnseen(context, topLevel)) ?? findShelved(context, worktree);
}

/** Commits of a submodule that has since been removed or deinitialized. */
async function findShelved(
  { disk, git }: Context,
  { topLevel, gitDirectory }: Repository,
): Promise<string | undefined> {
  for (const path of listModules(disk, join(gitDirectory, 'modules'))) {
    if ((await git.output(topLevel, ['--git-dir', path, '--work-tree', topLevel, ...UNPUSHED])) !== '')
      return `a former submodule has work that is on no remote; push it from ${path}, or remove that directory`;
  }
  return undefined;
}

async function findUnseen(context: Context, worktree: string): Promise<string | undefined> {
  const { disk, git } = context;
  const submodules = await listSubmodules(context, worktree);
  const hidden = await listHiddenChanges(context, worktree, submodules);
  if (hidden.length > 0)
    return `git status is told to overlook changes to ${listPaths(hidden)}; commit or undo them in ${worktree}`;
  const filled = submodules.absent.filter((path) => disk.list(join(worktree, path)).length > 0);
  if (filled.length > 0)
    return `the submodule ${listPaths(filled)} is not checked out, but holds files; move them out of ${worktree}`;
  for (const path of submodules.checkedOut) {
    if ((await git.output(join(worktree, path), UNPUSHED)) !== '')
      return `the submodule ${path} has work that is on no remote; push it from ${worktree}`;
  }
  // Such a name does not survive being read as text, so its file could not be moved to the archive.
  const misnamed = (await listIgnored(context, worktree, submodules)).find(
    (path) => path.includes('\ufffd') && disk.stat(join(worktree, path)) === undefined,
  );
  return (
    misnamed && `the name of the ignored file ${misnamed} is not UTF-8; rename or remove it in ${worktree}`
  );
}

/** The task's branch, its worktree's HEAD, and each detached HEAD that was left behind on no branch. */
export async function findTips(context: Context, task: Task, present: boolean): Promise<string[]> {
  const { git } = context;
  const isAnothers = !present && context.disk.stat(task.worktree) !== undefined;
  const head = isAnothers ? undefined : (await findRegistration(context, task))?.head;
  const named = [
    'rev-list',
    '--no-walk',
    '--ignore-missing',
    `refs/heads/fm/${task.id}`,
    ...(head ? [head] : []),
    '--',
  ];
  const tips = (await git.output(task.project, named)).split('\n');
  const moves = present ? await git.output(task.worktree, ['log', '-g', '--format=%gs', 'HEAD', '--']) : '';
  for (const [, left = ''] of moves.matchAll(/^checkout: moving from ([\da-f]{40,64}) /gm)) {
    const stray = ['rev-list', '-1', '--ignore-missing', left, '--not', '--branches', '--remotes', '--'];
    tips.push(await git.output(task.project, stray));
  }
  return [...new Set(tips)].filter(Boolean);
}

/** The repository's own entry for the task's worktree, which outlasts the directory. */
export async function findRegistration(
  { git, disk }: Context,
  { project, worktree }: Task,
): Promise<{ head: string | undefined } | undefined> {
  const entries = (await git.output(project, ['worktree', 'list', '--porcelain'])).split('\n\n');
  const entry = entries.find((each) => each.startsWith(`worktree ${disk.realPath(worktree) ?? worktree}\n`));
  return entry === undefined ? undefined : { head: /^HEAD (?!0+$)(\w+)$/m.exec(entry)?.[1] };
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
