import { join } from 'node:path';
import { newArchivePath, pruneArchive } from '../task/archive.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';

/** Starts a new life for an id: what an earlier task of that name left is archived. Returns what undoes it. */
export function beginLife(context: Context, id: string): () => void {
  const { disk, home } = context;
  pruneArchive(context);
  const archive = newArchivePath(context, id);
  const entries = ['recovery', 'launch', 'exited', 'inbox'] as const;
  const left = entries.filter((entry) => disk.stat(taskPath(home, id, entry)));
  if (left.length > 0) disk.makeDirectory(archive);
  for (const entry of left) disk.rename(taskPath(home, id, entry), join(archive, entry));
  return () => {
    for (const entry of ['recovery', 'launch', 'exited'] as const) disk.remove(taskPath(home, id, entry));
    for (const entry of left) disk.rename(join(archive, entry), taskPath(home, id, entry));
  };
}
