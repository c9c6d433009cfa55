// state/.watcher-down tells the next watcher that wakes may have gone unseen. Every change holds its lock.
import { join } from 'node:path';
import { epochSeconds } from '../system/clock.ts';
import { randomToken } from '../system/system.ts';
import type { Context } from './home.ts';
import { watcherDownLock } from './locks.ts';

export interface Downtime {
  readonly status: 'pending' | 'announced' | 'acked';
  readonly kind: 'downtime' | 'handling';
  readonly generation: string;
}

const MARKER = /^(pending|announced|acked):(downtime|handling):([A-Za-z0-9._-]+)\n$/;

export function downtimePath({ home }: Context): string {
  return join(home.state, '.watcher-down');
}

export function readDowntime(context: Context): Downtime | 'absent' | 'invalid' {
  const found = context.disk.stat(downtimePath(context));
  if (found === undefined) return 'absent';
  const match = found.kind === 'file' && MARKER.exec(`${context.disk.read(downtimePath(context))}`);
  return match ? ({ status: match[1], kind: match[2], generation: match[3] } as Downtime) : 'invalid';
}

export function writeDowntime(context: Context, { status, kind, generation }: Downtime): void {
  context.disk.replace(downtimePath(context), `${status}:${kind}:${generation}\n`);
}

export function newDowntime(context: Context, status: Downtime['status']): Downtime {
  const generation = `${context.processes.self}.${epochSeconds(context.clock)}.${randomToken(context, 6)}`;
  return { status, kind: 'downtime', generation };
}

export function publishDowntime(context: Context): Promise<void> {
  return context.locks.with(watcherDownLock(context.home), () => {
    const current = readDowntime(context);
    const isOpen = typeof current === 'object' && current.status !== 'acked';
    writeDowntime(context, isOpen ? { ...current, kind: 'downtime' } : newDowntime(context, 'pending'));
  });
}

/** Call it with the queue locked and empty. */
export function acknowledgeDowntime(context: Context): Promise<void> {
  return context.locks.with(watcherDownLock(context.home), () => {
    const current = readDowntime(context);
    if (typeof current === 'object') writeDowntime(context, { ...current, status: 'acked' });
    context.disk.remove(`${downtimePath(context)}.resurface`);
  });
}
