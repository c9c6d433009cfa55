// The files in state/ that are named after a task, once it has ended.
import { join } from 'node:path';
import { newArchivePath, pruneArchive } from '../../task/archive.ts';
import type { Context } from '../../task/home.ts';
import { controlLock, metaLock, spawnLock } from '../../task/locks.ts';
import { taskPath } from '../../task/paths.ts';
import { seenPath } from '../../task/seen.ts';
import { idsWith, type Task, targetOf } from '../../task/task.ts';

const OURS = ['recovery', 'launch', 'exited'] as const;
// Any other name with a dot after `<id>.` belongs to a task whose id starts alike.
const OWN_ENTRY = /^([^.]+|\w+-ext\.ts|check\.sh|control-relaunch\.(meta-prior|brief-prior|note))$/;

/** The entries `<id>.<entry>` of state/. */
export function listEntries({ disk, home }: Context, id: string): string[] {
  return disk
    .list(home.state)
    .flatMap((name) => (name.startsWith(`${id}.`) ? name.slice(id.length + 1) : []))
    .filter((entry) => OWN_ENTRY.test(entry));
}

/** What the watcher has noted of a task, by its id or its window, would mislead it about the next of that name. */
export function forgetMarkers(context: Context, task: Task): void {
  const { disk, home } = context;
  const window = `-${targetOf(task).replace(/[:/]/g, '_')}`;
  const byId = [`.hb-surfaced-${task.id}`, `.gone-${task.id}`].map((name) => join(home.state, name));
  const seen = ['status', 'turn-ended'].map((entry) => seenPath(context, `${task.id}.${entry}`));
  const byWindow = disk.list(home.state).filter((name) => name.startsWith('.') && name.endsWith(window));
  for (const path of [...byId, ...seen, ...byWindow.map((name) => join(home.state, name))]) disk.remove(path);
}

/** For a new task: what an earlier one of that name left is archived. */
export function setLeftoversAside(context: Context, id: string): void {
  pruneArchive(context);
  archiveFiles(context, id);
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

/** The inbox goes first: alone, it would not be found again after a crash. */
function archiveFiles(context: Context, id: string): void {
  const { disk, home } = context;
  const archive = newArchivePath(context, id);
  const left = (['inbox', ...OURS] as const).filter((entry) => disk.stat(taskPath(home, id, entry)));
  if (left.length > 0) disk.makeDirectory(archive);
  for (const entry of left) disk.rename(taskPath(home, id, entry), join(archive, entry));
}
