// state/archive/<id>.<epoch milliseconds>/: what a task left in state/ when its life ended.
import { dirname, join } from 'node:path';
import { readLine } from '../system/disk.ts';
import { unless } from '../system/errors.ts';
import type { Context } from './home.ts';

const LIFE = /^(.+)\.(\d+)$/;
const LIVES_KEPT = 100;
/** A worktree's caches and a task's temporary files can be large, so they go sooner. */
const LEFTOVERS_KEPT = 5;
/** Retiring many tasks at once must leave time to miss something. */
const LEAST_AGE_MS = 86_400_000;

export function newArchivePath(context: Context, id: string): string {
  return archivePath(context, `${id}.${context.clock.now()}`);
}

/** The latest life of that id. */
export function findArchive(context: Context, id: string): string | undefined {
  return listLives(context).find((life) => life.id === id)?.path;
}

/** Housekeeping, so a file that cannot be removed stops nothing. */
export function pruneArchive(context: Context): void {
  for (const [index, { name, path, at }] of listLives(context).entries()) {
    if (context.clock.now() - at < LEAST_AGE_MS) continue;
    unless(['EACCES', 'EPERM', 'EBUSY', 'ENOENT', 'ENOTEMPTY'], () => {
      if (index >= LEFTOVERS_KEPT)
        for (const entry of ['caches', 'tmp']) context.disk.remove(join(path, entry));
      if (index < LIVES_KEPT) return;
      keepLedger(context, join(path, 'recovery'), archivePath(context, 'ledgers', name));
      for (const entry of ['ignored', 'git'])
        keepIgnored(context, join(path, entry), archivePath(context, entry, name));
      context.disk.remove(path);
    });
  }
}

/** Newest first. */
function listLives(context: Context): { id: string; name: string; path: string; at: number }[] {
  const lives = context.disk.list(archivePath(context)).flatMap((name) => {
    const [, id, at] = LIFE.exec(name) ?? [];
    return id === undefined ? [] : { id, name, path: archivePath(context, name), at: Number(at) };
  });
  return lives.sort((one, other) => other.at - one.at);
}

/** The records are searched as text, so that even a damaged one keeps the transactions that it names. */
function keepLedger({ disk }: Context, from: string, to: string): void {
  const records = ['ledger.json', 'reservation.json'].filter((name) => disk.stat(join(from, name)));
  const text = records.map((name) => readLine(disk, join(from, name))).join('\n');
  const named = disk
    .list(join(from, 'transactions'))
    .filter((name) => name.endsWith('.json') && text.includes(name.slice(0, -'.json'.length)));
  for (const entry of [...named.map((name) => join('transactions', name)), ...records]) {
    disk.makeDirectory(dirname(join(to, entry)));
    disk.rename(join(from, entry), join(to, entry));
  }
}

/** They may be the only copy of a key, a note or a commit, so only a person removes them. */
function keepIgnored({ disk }: Context, from: string, to: string): void {
  if (!disk.stat(from)) return;
  disk.makeDirectory(dirname(to));
  disk.rename(from, to);
}

function archivePath({ home }: Context, ...inside: string[]): string {
  return join(home.state, 'archive', ...inside);
}
