import { join } from 'node:path';
import type { Repository } from '../../system/git.ts';
import { findDefaultBranches, type Git } from '../../system/git.ts';
import { readWorktree, whyUnclean } from '../../system/git-status.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import { realWorktree } from '../../task/task.ts';
import { fetchOrigin } from '../spawn/worktree.ts';
import { commitTree, RETIRED_REFS, readHead } from './objects.ts';
import { findRegistration } from './remove.ts';

// The signs that a task's work is not finished. They are a courtesy: removing a worktree loses nothing either way.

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

// Whether a commit's work has reached the project's main line: by a merge, a rebase or a squash.

const FETCH_MS = 30_000;

export interface Landing {
  readonly commit: string;
  /** `rewritten` is the same change under other commit ids. */
  readonly how: 'merged' | 'rewritten' | 'unlanded';
}

/** Origin is asked for news only if something seems unlanded without it. */
export async function judgeLandings(
  git: Git,
  project: string,
  commits: readonly string[],
): Promise<Landing[]> {
  const judgeAll = async (): Promise<Landing[]> => {
    const lines = await findMainLines(git, project);
    return Promise.all(
      commits.map(async (commit) => ({ commit, how: await judge(git, project, commit, lines) })),
    );
  };
  const known = await judgeAll();
  if (known.every(({ how }) => how !== 'unlanded')) return known;
  const isFetched = await fetchOrigin(git, project, { timeoutMs: FETCH_MS }).then(
    () => true,
    () => false,
  );
  return isFetched ? judgeAll() : known;
}

/** The default branch, here and at origin, and the branch that the project has checked out. */
async function findMainLines(git: Git, project: string): Promise<string[]> {
  const current = (await git.run(project, ['symbolic-ref', '--quiet', 'HEAD'])).stdout.trim();
  const tips = (await findDefaultBranches(git, project)).flatMap(({ origin, local }) => [origin, local]);
  const names = [...tips, current].flatMap((name) => name || []);
  if (names.length === 0) return [];
  const commits = await git.output(project, ['rev-list', '--no-walk', '--ignore-missing', ...names, '--']);
  return commits.split('\n').filter(Boolean);
}

async function judge(git: Git, project: string, commit: string, lines: string[]): Promise<Landing['how']> {
  const beyond = await git.output(project, ['rev-list', '-1', commit, '--not', ...lines, '--']);
  if (beyond === '') return 'merged';
  for (const line of lines) {
    for (const isIn of [addsNothing, wasRebased, wasSquashed])
      if (await isIn(git, project, commit, line)) return 'rewritten';
  }
  return 'unlanded';
}

async function addsNothing(git: Git, project: string, commit: string, line: string): Promise<boolean> {
  const merged = await git.run(project, ['merge-tree', '--write-tree', line, commit]);
  const tree = await git.output(project, ['rev-parse', `${line}^{tree}`]);
  return merged.exitCode === 0 && merged.stdout.trim() === tree;
}

/** This still holds after the main line has changed the same lines again. A merge has no twin, so it fails. */
async function wasRebased(git: Git, project: string, commit: string, line: string): Promise<boolean> {
  const twinless = ['rev-list', '-1', '--right-only', '--cherry-pick', `${line}...${commit}`, '--'];
  return (await git.output(project, twinless)) === '';
}

async function wasSquashed(git: Git, project: string, commit: string, line: string): Promise<boolean> {
  const base = await git.run(project, ['merge-base', line, commit]);
  if (base.exitCode !== 0) return false;
  const squash = await commitTree(git, project, `${commit}^{tree}`, [base.stdout.trim()], 'squash');
  return wasRebased(git, project, squash, line);
}
