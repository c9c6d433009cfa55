import { join } from 'node:path';
import type { Disk } from './disk.ts';
import type { Repository } from './git.ts';

const OPERATIONS = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  BISECT_LOG: 'bisect',
};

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
