// state/.wake-queue: what the supervisor has to look at, kept until it is acknowledged.
import { join } from 'node:path';
import { epochSeconds } from '../system/clock.ts';
import { readLine } from '../system/disk.ts';
import { publishDowntime } from './downtime.ts';
import type { Context } from './home.ts';
import { wakeQueueLock } from './locks.ts';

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
  const rows = context.disk.read(wakeQueuePath(context))?.toString().split('\n') ?? [];
  return rows.flatMap((row) => {
    const [epoch, seq = '', kind, key, payload] = row.split('\t');
    if (payload === undefined || !/^\d+$/.test(seq)) return [];
    return [{ epoch: Number(epoch), seq: Number(seq), kind, key, payload } as QueuedWake];
  });
}

export function queueWakes(context: Context, wakes: readonly Wake[]): Promise<void> {
  return withWakeQueue(context, () => appendRows(context, wakes));
}

/** For a caller that may be repeating itself after a crash: a wake that is still queued is not added again. */
export function queueWakeOnce(context: Context, wake: Wake): Promise<void> {
  return withWakeQueue(context, async () => {
    const isSame = ({ key, payload }: Wake): boolean =>
      key === clean(wake.key) && payload === clean(wake.payload);
    if (!readWakes(context).some(isSame)) await appendRows(context, [wake]);
  });
}

async function appendRows(context: Context, wakes: readonly Wake[]): Promise<void> {
  const { disk, clock, home } = context;
  await publishDowntime(context);
  const counter = join(home.state, '.wake-queue.seq');
  const last = Number(/^\d+$/.exec(readLine(disk, counter))?.[0] ?? 0);
  disk.replace(counter, `${last + wakes.length}\n`);
  const rows = wakes.map(
    ({ kind, key, payload }, index) =>
      `${epochSeconds(clock)}\t${last + index + 1}\t${kind}\t${clean(key)}\t${clean(payload)}\n`,
  );
  disk.append(wakeQueuePath(context), rows.join(''), { durable: true });
}

function clean(text: string): string {
  return text.replace(/[\t\r\n]/g, ' ');
}
