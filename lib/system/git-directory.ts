import { dirname, join, resolve } from 'node:path';
import { type Disk, readLine } from '../system/disk.ts';
import type { Repository } from '../system/git.ts';

/** The real git directory of the working tree around a directory. It costs a few reads and no subprocess. */
export function findGitDirectory(disk: Disk, directory: string): string | undefined {
  const marker = disk.realPath(join(directory, '.git'));
  if (marker === undefined) {
    return dirname(directory) === directory ? undefined : findGitDirectory(disk, dirname(directory));
  }
  if (disk.stat(marker)?.kind !== 'file') return marker;
  return disk.realPath(resolve(directory, readLine(disk, marker).replace(/^gitdir: /, '')));
}

/** What `git.locate` says of the top level of a working tree, as cheaply. */
export function findRepository(disk: Disk, worktree: string): Repository | undefined {
  const topLevel = disk.realPath(worktree);
  const gitDirectory = topLevel && findGitDirectory(disk, topLevel);
  if (!topLevel || !gitDirectory) return undefined;
  const commonDirectory = disk.realPath(
    resolve(gitDirectory, readLine(disk, join(gitDirectory, 'commondir'))),
  );
  return commonDirectory === undefined ? undefined : { topLevel, gitDirectory, commonDirectory };
}
