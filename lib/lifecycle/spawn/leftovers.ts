import { join } from 'node:path';
import { newArchivePath, pruneArchive } from '../../task/archive.ts';
import type { Context } from '../../task/home.ts';
import { controlLock, metaLock, spawnLock } from '../../task/locks.ts';
import { taskPath } from '../../task/paths.ts';
import { idsWith } from '../../task/task.ts';

const OURS = ['recovery', 'launch', 'exited'] as const;

/** For a new task: what an earlier one of that name left is archived. Returns what undoes it. */
export function setLeftoversAside(context: Context, id: string): () => void {
  const { disk, home } = context;
  pruneArchive(context);
  const restore = archiveFiles(context, id);
  return () => {
    for (const entry of OURS) disk.remove(taskPath(home, id, entry));
    restore();
  };
}

/** Archives our files of each id that has no record among these names in state/. Without one it touches no disk. */
export async function archiveLeftovers(context: Context, names: readonly string[]): Promise<void> {
  const ended = new Set(OURS.flatMap((entry) => idsWith(names, `.${entry}`)));
  for (const id of idsWith(names, '.meta')) ended.delete(id);
  for (const id of ended) await archiveIfEnded(context, id);
  if (ended.size > 0) pruneArchive(context);
}

/** A spawn waits for the meta lock, but fails on its own lock, so that one is only looked at. */
async function archiveIfEnded(context: Context, id: string): Promise<void> {
  const { disk, home, locks } = context;
  const lock = await locks.tryAcquire(metaLock(home, id, 0));
  if (lock === undefined) return;
  try {
    const isBusy = [spawnLock(home, id), controlLock(home, id)].some((spec) => locks.isHeld(spec));
    if (!isBusy && !disk.stat(taskPath(home, id, 'meta'))) archiveFiles(context, id);
  } finally {
    lock.release();
  }
}

/** The inbox goes first: alone, it would not be found again after a crash. Returns what moves them back. */
function archiveFiles(context: Context, id: string): () => void {
  const { disk, home } = context;
  const archive = newArchivePath(context, id);
  const left = (['inbox', ...OURS] as const).filter((entry) => disk.stat(taskPath(home, id, entry)));
  if (left.length > 0) disk.makeDirectory(archive);
  for (const entry of left) disk.rename(taskPath(home, id, entry), join(archive, entry));
  return () => {
    for (const entry of left) disk.rename(join(archive, entry), taskPath(home, id, entry));
  };
}
