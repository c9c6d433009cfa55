// The files of a retired task that git ignores. Git cannot tell a build product from a note or a key that
// someone was careful not to commit, so only what is known to be a cache is ever let go.
import { basename, dirname, join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import type { Context } from '../../task/home.ts';
import { listIgnored, listSubmodules } from './unseen.ts';

/** A pool exists to hand its caches on, so in a slot they stay. */
export async function archiveIgnored(
  context: Context,
  worktree: string,
  archive: string,
  { isSlot }: { isSlot: boolean },
): Promise<void> {
  const { disk } = context;
  const ignored = new Set(await listIgnored(context, worktree, await listSubmodules(context, worktree)));
  for (const path of ignored) {
    if (isInsideAny(ignored, path)) continue;
    const folder = isCache(disk, join(worktree, path)) ? 'caches' : 'ignored';
    if (isSlot && folder === 'caches') continue;
    disk.makeDirectory(dirname(join(archive, folder, path)));
    disk.move(join(worktree, path), join(archive, folder, path));
  }
}

/** Git lists both a directory that holds only ignored files, and those files. */
function isInsideAny(directories: ReadonlySet<string>, path: string): boolean {
  const parent = dirname(path);
  return parent !== '.' && (directories.has(parent) || isInsideAny(directories, parent));
}

function isCache(disk: Disk, path: string): boolean {
  const holds = (name: string): boolean => disk.stat(join(path, name)) !== undefined;
  const name = basename(path);
  if (disk.stat(path)?.kind !== 'directory') return false;
  if (name === 'node_modules' || name === '__pycache__') return true;
  return holds('CACHEDIR.TAG') || (/^\.?venv$/.test(name) && holds('pyvenv.cfg'));
}
