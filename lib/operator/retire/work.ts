// Everything in a worktree that removing it could lose.
import { join } from 'node:path';
import type { Repository } from '../../system/git.ts';
import { listPaths, readWorktree, whyUnclean } from '../../system/git-state.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';

// Prints the path of each submodule that has a commit or a stash which none of its remotes has.
const UNPUSHED_SUBMODULE =
  'test -z "$(git rev-list -1 --ignore-missing HEAD refs/stash --branches --not --remotes --)" || echo "$displaypath"';

/** Why some work is in no commit of the project's repository, if any is. */
export async function findUnsaved(
  context: Context,
  { id }: Task,
  worktree: Repository,
): Promise<string | undefined> {
  const { git } = context;
  const { topLevel } = worktree;
  const state = await readWorktree(context, worktree);
  const unclean = whyUnclean(state);
  if (unclean) return `${unclean}; commit or remove that in ${topLevel}`;
  const hidden = await findHiddenChanges(context, topLevel);
  if (hidden.length > 0)
    return `git status is told to overlook changes to ${listPaths(hidden)}; commit or undo them in ${topLevel}`;
  const stash = await findStash(context, topLevel, [`fm/${id}`, state.branch ?? '(no branch)']);
  if (stash) return `it has stashed work (${stash}); apply or drop that in ${topLevel}`;
  const submodules = await git.output(topLevel, [
    'submodule',
    '--quiet',
    'foreach',
    '--recursive',
    UNPUSHED_SUBMODULE,
  ]);
  if (submodules === '') return undefined;
  return `the submodule ${listPaths(submodules.split('\n'))} has work that is on no remote; push it from ${topLevel}`;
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

/** Files marked assume-unchanged or skip-worktree that differ from the index. */
async function findHiddenChanges({ git, disk }: Context, worktree: string): Promise<string[]> {
  const listing = await git.output(worktree, ['ls-files', '-v', '--stage', '-z']);
  const marked = listing.split('\0').flatMap((entry) => {
    const [, blob, path] = /^[a-zS] \d+ (\w+) \d\t(.+)$/s.exec(entry) ?? [];
    return path !== undefined && disk.stat(join(worktree, path))?.kind === 'file' ? { blob, path } : [];
  });
  if (marked.length === 0) return [];
  const input = marked.map(({ path }) => `${path}\n`).join('');
  const blobs = (await git.output(worktree, ['hash-object', '--stdin-paths'], { input })).split('\n');
  return marked.flatMap(({ blob, path }, index) => (blob === blobs[index] ? [] : path));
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
