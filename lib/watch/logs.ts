// The watcher's two logs. Neither decides anything, so a failure to write one stops nothing.
import { join } from 'node:path';
import type { Context } from '../task/home.ts';
import { numberSetting } from '../task/settings.ts';
import { cleanField } from '../task/wake-queue.ts';

/** Why something did not become a wake. */
export function logTriage(context: Context, text: string): void {
  const maxBytes = numberSetting(context.env, 'FM_WATCH_TRIAGE_LOG_MAX_BYTES', 262_144);
  const line = `[${localTime(context.clock.now())}] ${cleanField(text)}`;
  appendBounded(context, '.watch-triage.log', line, maxBytes, 2000);
}

/** FirstMate's arm script reads here what a watcher that it did not start has printed. */
export async function logDelivery(context: Context, reason: string): Promise<void> {
  const { env, home, locks, processes } = context;
  const lock = await locks.tryAcquire({
    rank: 'deliveries',
    path: join(home.state, '.watch-deliveries.lock'),
    waitMs: 400,
  });
  if (lock === undefined) return;
  const fields = [
    String(processes.self),
    processes.lockIdentity(processes.self) ?? '',
    reason.slice(0, 4096),
  ];
  const maxBytes = numberSetting(env, 'FM_WATCH_DELIVERY_MAX_BYTES', 0) || 65_536;
  const keepLines = numberSetting(env, 'FM_WATCH_DELIVERY_KEEP_LINES', 0) || 64;
  appendBounded(context, '.watch-deliveries.log', fields.map(cleanField).join('\t'), maxBytes, keepLines);
  lock.release();
}

/** A full log keeps at most half its limit, or every later line would have it rewritten. */
function appendBounded(
  { disk, home }: Context,
  name: string,
  line: string,
  maxBytes: number,
  keepLines: number,
): void {
  const path = join(home.state, name);
  try {
    disk.append(path, `${line}\n`);
    const size = disk.stat(path)?.size ?? 0;
    if (size < maxBytes) return;
    const tail = disk.readRange(path, size - Math.floor(maxBytes / 2), size)?.toString() ?? '';
    const kept = tail.split('\n').slice(1, -1).slice(-keepLines);
    disk.replace(path, `${kept.length > 0 ? kept.join('\n') : line}\n`);
  } catch {
    // The wake itself is in the queue.
  }
}

function localTime(now: number): string {
  const minutes = -new Date(now).getTimezoneOffset();
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16).replace(':', '');
  return `${new Date(now + minutes * 60_000).toISOString().slice(0, 19)}${minutes < 0 ? '-' : '+'}${offset}`;
}
