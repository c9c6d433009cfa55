// Locks that belong to a repository rather than a home, so that tools agree however they were pointed at it.
import { join } from 'node:path';
import type { Disk } from '../system/disk.ts';
import type { Repository } from '../system/git.ts';
import { sha256 } from '../system/text.ts';
import type { LockSpec } from './locks.ts';

export function worktreeId({ topLevel }: Repository): string {
  return sha256(topLevel);
}

/** Held by whichever tool is changing this worktree's branch. */
export function worktreeLock(disk: Disk, repository: Repository, waitMs: number): LockSpec {
  return { rank: 'worktree', path: lockPath(disk, repository, worktreeId(repository)), waitMs };
}

/** Held around fetches, ref updates, and adding or removing a worktree. */
export function repositoryLock(disk: Disk, repository: Repository): LockSpec {
  return { rank: 'repository', path: lockPath(disk, repository, 'repository'), waitMs: 30_000 };
}

/** Where `worktreeLock` is, for a reader that must create nothing. */
export function worktreeLockPath(repository: Repository): string {
  return join(lockDirectory(repository), `${worktreeId(repository)}.lock`);
}

function lockPath(disk: Disk, repository: Repository, name: string): string {
  disk.makeDirectory(lockDirectory(repository));
  return join(lockDirectory(repository), `${name}.lock`);
}

function lockDirectory({ commonDirectory }: Repository): string {
  return join(commonDirectory, 'fm', 'locks');
}
