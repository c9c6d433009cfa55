// Locks and records that belong to a repository rather than a home, so that tools agree however they were
// pointed at it. They are under `.git/fm/`, by the worktree's path.
import { join } from 'node:path';
import type { Disk } from '../system/disk.ts';
import type { Repository } from '../system/git.ts';
import type { System } from '../system/system.ts';
import { sha256 } from '../system/text.ts';
import type { LockSpec } from './locks.ts';

const TOOLS = ['base-sync', 'pr-sweep'] as const;

export function worktreeId({ topLevel }: Repository): string {
  return sha256(topLevel);
}

/** Held by whichever tool is changing this worktree's branch. */
export function worktreeLock(disk: Disk, repository: Repository, waitMs: number): LockSpec {
  disk.makeDirectory(lockDirectory(repository));
  return { rank: 'worktree', path: worktreeLockPath(repository), waitMs };
}

/** Where `worktreeLock` is, for a reader that must create nothing. */
export function worktreeLockPath(repository: Repository): string {
  return join(lockDirectory(repository), `${worktreeId(repository)}.lock`);
}

/** Held around fetches, ref updates, and adding or removing a worktree. */
export function repositoryLock(disk: Disk, repository: Repository): LockSpec {
  disk.makeDirectory(lockDirectory(repository));
  return { rank: 'repository', path: join(lockDirectory(repository), 'repository.lock'), waitMs: 30_000 };
}

function lockDirectory({ commonDirectory }: Repository): string {
  return join(commonDirectory, 'fm', 'locks');
}

export function recordsDirectory(repository: Repository, tool: (typeof TOOLS)[number]): string {
  return join(repository.commonDirectory, 'fm', tool, worktreeId(repository));
}

/** A path outlives its task. What the last one left is renamed, so that it neither binds nor blocks the next. */
export function shelveRecords({ clock, disk }: Pick<System, 'clock' | 'disk'>, repository: Repository): void {
  const topLevel = disk.realPath(repository.topLevel) ?? repository.topLevel;
  for (const directory of TOOLS.map((tool) => recordsDirectory({ ...repository, topLevel }, tool))) {
    if (disk.stat(directory)) disk.rename(directory, `${directory}.${clock.now()}`);
  }
}
