import { join } from 'node:path';
import type { Disk } from './disk.ts';
import type { Git, Repository } from './git.ts';
import { readStatus, type Status } from './git-status.ts';

export interface WorktreeState extends Status {
  readonly operation: string | undefined;
}

const OPERATIONS = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  BISECT_LOG: 'bisect',
};

/** HEAD, the branch and every change, from one Git command. */
export async function readWorktree(
  { git, disk }: { readonly git: Git; readonly disk: Disk },
  repository: Repository,
): Promise<WorktreeState> {
  const { head, branch, changes } = await readStatus(git.output, repository.topLevel);
  return { head, branch, changes, operation: operationUnderWay(disk, repository) };
}

/** Undefined for a clean worktree: nothing staged, modified or untracked, and no Git operation under way. */
export function whyUnclean({ changes, operation }: WorktreeState): string | undefined {
  if (operation !== undefined) return `a ${operation} is under way`;
  if (changes.length === 0) return undefined;
  return `it has uncommitted changes (${listPaths(changes.map(({ path }) => path))})`;
}

/** The first few, for a message. */
export function listPaths(paths: readonly string[], shown = 5): string {
  const rest = paths.length > shown ? ` and ${paths.length - shown} more` : '';
  return `${paths.slice(0, shown).join(', ')}${rest}`;
}

/** The Git operation that was left half-way in a worktree, if any. */
export function operationUnderWay(disk: Disk, { gitDirectory }: Repository): string | undefined {
  return Object.entries(OPERATIONS).find(([marker]) => disk.stat(join(gitDirectory, marker)))?.[1];
}

/** Lock files that would make Git refuse to work in a worktree. */
export function gitLockFiles(disk: Disk, repository: Repository, branch: string | null): string[] {
  const own = ['index.lock', 'HEAD.lock'].map((name) => join(repository.gitDirectory, name));
  const shared = branch === null ? [] : [join(repository.commonDirectory, 'refs/heads', `${branch}.lock`)];
  return [...own, ...shared].filter((path) => disk.stat(path));
}
