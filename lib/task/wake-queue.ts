// state/.wake-queue: what the supervisor has to look at, kept until it is acknowledged.
import { join } from 'node:path';
import { epochSeconds } from '../system/clock.ts';
import { appendLines, readLine } from '../system/disk.ts';
import { randomToken } from '../system/system.ts';
import type { Context } from './home.ts';
import { wakeQueueLock, watcherDownLock } from './locks.ts';

export interface Wake {
  readonly kind: 'signal' | 'stale' | 'check' | 'heartbeat';
  readonly key: string;
  readonly payload: string;
}

export interface QueuedWake extends Wake {
  readonly epoch: number;
  readonly seq: number;
}

export function wakeQueuePath({ env, home }: Context): string {
  return env.FM_WAKE_QUEUE || join(home.state, '.wake-queue');
}

export function withWakeQueue<T>(context: Context, work: () => T | Promise<T>): Promise<T> {
  return context.locks.with(wakeQueueLock(context.home, context.env.FM_WAKE_QUEUE_LOCK), work);
}

export function readWakes(context: Context): QueuedWake[] {
  return parseWakes(context.disk.read(wakeQueuePath(context))?.toString() ?? '');
}

export function parseWakes(text: string): QueuedWake[] {
  return text.split('\n').flatMap((row) => {
    const [epoch, seq = '', kind, key, payload] = row.split('\t');
    if (payload === undefined || !/^\d+$/.test(seq)) return [];
    return [{ epoch: Number(epoch), seq: Number(seq), kind, key, payload } as QueuedWake];
  });
}

/** One wake for each kind and key: the latest, in the place of the first. */
export function distinctWakes(wakes: readonly QueuedWake[]): QueuedWake[] {
  const groupOf = ({ kind, key }: Wake): string => (kind === 'heartbeat' ? kind : `${kind}\t${key}`);
  return [...new Map(wakes.map((wake) => [groupOf(wake), wake])).values()];
}

/** The number of the newest wake. It keeps growing across acknowledgements. */
export function lastWakeSeq(context: Context): number {
  const counted = readLine(context.disk, counterPath(context));
  if (/^\d+$/.test(counted)) return Number(counted);
  return readWakes(context).reduce((last, { seq }) => Math.max(last, seq), 0);
}

/** Removes the wakes that have been dealt with, and returns how many those were. */
export function acknowledgeWakes(context: Context, isDone: (wake: QueuedWake) => boolean): Promise<number> {
  return withWakeQueue(context, async () => {
    const wakes = readWakes(context);
    const left = wakes.filter((wake) => !isDone(wake));
    if (left.length < wakes.length) replaceRows(context, left);
    if (left.length === 0) await acknowledgeDowntime(context);
    return wakes.length - left.length;
  });
}

/** Drops wakes up to that number which a later one repeats, so that a queue nobody drains stays small. */
export function compactWakes(context: Context, throughSeq: number): Promise<void> {
  return withWakeQueue(context, () => {
    const wakes = readWakes(context);
    const latest = new Set(distinctWakes(wakes));
    replaceRows(
      context,
      wakes.filter((wake) => wake.seq > throughSeq || latest.has(wake)),
    );
  });
}

export function queueWakes(context: Context, wakes: readonly Wake[]): Promise<void> {
  return withWakeQueue(context, () => appendRows(context, wakes));
}

/** For a caller that may be repeating itself after a crash: a wake that is still queued is not added again. */
export function queueWakeOnce(context: Context, wake: Wake): Promise<void> {
  if (context.host.watcher) return context.host.watcher.queue(context, wake);
  return withWakeQueue(context, async () => {
    const isSame = ({ key, payload }: Wake): boolean =>
      key === cleanField(wake.key) && payload === cleanField(wake.payload);
    if (!readWakes(context).some(isSame)) await appendRows(context, [wake]);
  });
}

/**
 * The sender's own record says what is still to be told, and it strikes that off only afterwards, so a crash loses
 * nothing. Of the messages with one key, a supervisor that has been away is shown the latest.
 */
export function tellSupervisor(context: Context, key: string, text: string): Promise<void> {
  return queueWakeOnce(context, { kind: 'check', key, payload: `check: ${text}` });
}

/** A field of a tab-separated row. */
export function cleanField(text: string): string {
  return text.replace(/[\t\r\n]/g, ' ');
}

async function appendRows(context: Context, wakes: readonly Wake[]): Promise<void> {
  const { disk, clock } = context;
  await publishDowntime(context);
  // The rows outlive a power cut, and the counter may not. A number used twice would be acknowledged unseen.
  const last = readWakes(context).reduce((most, { seq }) => Math.max(most, seq), lastWakeSeq(context));
  disk.replace(counterPath(context), `${last + wakes.length}\n`);
  const epoch = epochSeconds(clock);
  const rows = wakes.map((wake, index) => formatRow({ ...wake, epoch, seq: last + index + 1 }));
  appendLines(disk, wakeQueuePath(context), rows.join(''));
}

function replaceRows(context: Context, wakes: readonly QueuedWake[]): void {
  context.disk.replace(wakeQueuePath(context), wakes.map(formatRow).join(''), { durable: true });
}

function formatRow({ epoch, seq, kind, key, payload }: QueuedWake): string {
  return `${epoch}\t${seq}\t${kind}\t${cleanField(key)}\t${cleanField(payload)}\n`;
}

function counterPath({ home }: Context): string {
  return join(home.state, '.wake-queue.seq');
}

/** state/.watcher-down tells the next watcher that wakes may have gone unseen. Every change holds its lock. */
export interface Downtime {
  readonly status: 'pending' | 'announced' | 'acked';
  readonly kind: 'downtime' | 'handling';
  readonly generation: string;
}

const DOWNTIME = /^(pending|announced|acked):(downtime|handling):([A-Za-z0-9._-]+)\n$/;

export function downtimePath({ home }: Context): string {
  return join(home.state, '.watcher-down');
}

export function readDowntime(context: Context): Downtime | 'absent' | 'invalid' {
  const found = context.disk.stat(downtimePath(context));
  if (found === undefined) return 'absent';
  const match = found.kind === 'file' && DOWNTIME.exec(`${context.disk.read(downtimePath(context))}`);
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
function acknowledgeDowntime(context: Context): Promise<void> {
  return context.locks.with(watcherDownLock(context.home), () => {
    const current = readDowntime(context);
    if (typeof current === 'object') writeDowntime(context, { ...current, status: 'acked' });
    context.disk.remove(`${downtimePath(context)}.resurface`);
  });
}
