// Records that belong to a worktree rather than a home. They are kept in the repository, by the worktree's path.
import { join } from 'node:path';
import type { Repository } from '../system/git.ts';
import type { System } from '../system/system.ts';
import { worktreeId } from './repository-locks.ts';

const TOOLS = ['base-sync', 'pr-sweep'] as const;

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
