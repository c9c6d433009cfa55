// Reads the queue aloud: each wake is announced once, whoever queued it and whether or not a watcher ran then.
import {
  compactWakes,
  distinctWakes,
  lastWakeSeq,
  type QueuedWake,
  readWakes,
  type Wake,
} from '../task/wake-queue.ts';
import { marker } from './marker.ts';
import type { Watch } from './watch.ts';

const CURSOR = '.wake-queue.announced';
const COMPACT_FROM_ROWS = 128;

/** Oldest first. Rows that were queued together under one reason count as one, the last. */
export async function unannouncedWakes(watch: Watch): Promise<QueuedWake[]> {
  const last = lastWakeSeq(watch);
  const recorded = marker(watch, CURSOR).number() ?? 0;
  if (recorded === last) return [];
  // A queue that was started afresh counts from 1 again.
  const through = recorded < last ? recorded : 0;
  const wakes = readWakes(watch);
  // In a checkout the drain empties the queue, and a grant may name its rows.
  const isBloated = wakes.length >= COMPACT_FROM_ROWS && wakes.length >= 2 * distinctWakes(wakes).length;
  if (isBloated && watch.lineage.name === 'alone') await compactWakes(watch, through);
  return wakes.filter(({ seq, payload }, index) => seq > through && payload !== wakes[index + 1]?.payload);
}

export function markAnnounced(watch: Watch, throughSeq: number): void {
  marker(watch, CURSOR).update(`${throughSeq}\n`);
}

/** Some rows hold their text without the kind that callers look for. */
export function reasonOf({ kind, payload }: Wake): string {
  return /^(signal:|stale:|check:|heartbeat($|:))/.test(payload) ? payload : `${kind}: ${payload}`;
}
