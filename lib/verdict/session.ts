// Who supervises a home: the session that holds state/.lock, and the actor that has leased a task.
import { join } from 'node:path';
import { type Identity, identityOf } from '../custody/identity.ts';
import { readLine } from '../system/disk.ts';
import type { Context } from '../task/home.ts';

export type Actor = 'main' | 'branch';

/** A lease binds only while the session that took it still holds the home, which a damaged lock leaves unknown. */
export type Lease = 'absent' | 'stale' | 'malformed' | 'unknown' | Actor;

export function sessionLockPath({ home }: Context): string {
  return join(home.state, '.lock');
}

/** Null if no live process holds the home. */
export function readSessionHolder(context: Context): Identity | null | 'unreadable' {
  const { disk, processes } = context;
  const path = sessionLockPath(context);
  const found = disk.stat(path);
  if (found === undefined) return null;
  const pid = found.kind === 'file' ? /^(\d{1,9})[ \t\r]*(\n|$)/.exec(readLine(disk, path))?.[1] : undefined;
  if (pid === undefined) return 'unreadable';
  const holder = processes.get(Number(pid));
  return holder && holder.state !== 'zombie' ? identityOf(processes, holder) : null;
}

export function leasePath({ home }: Context, id: string): string {
  return join(home.state, `.lease-${id}`);
}

export function readLease(context: Context, id: string): Lease {
  const path = leasePath(context, id);
  const found = context.disk.stat(path);
  if (found === undefined) return 'absent';
  const text = found.kind === 'file' ? readLine(context.disk, path) : '';
  const [, actor, pid] = /^(main|branch)\t(\d+)\t\d+$/.exec(text) ?? [];
  if (actor === undefined) return 'malformed';
  const holder = readSessionHolder(context);
  if (holder === 'unreadable') return 'unknown';
  return holder?.pid === Number(pid) ? (actor as Actor) : 'stale';
}
