// From a finding to a printed line: queue it, keep it from being found again, then say it. Where nothing drains the
// queue it is read aloud, so each wake is said once, whoever queued it and whether or not a watcher ran then.

import { timestamp } from '../system/clock.ts';
import type { QueuedWake, Wake } from '../task/wake-queue.ts';
import { compactWakes, distinctWakes, lastWakeSeq, queueWakes, readWakes } from '../task/wake-queue.ts';
import type { WatchEvent } from './event.schema.ts';
import { marker } from './marker.ts';
import { countHeartbeat } from './status.ts';
import type { Finding, Findings, Watch } from './watch.ts';

export type Announcement = WatchEvent & Pick<Finding, 'whenPrinted'>;

const CURSOR = '.wake-queue.announced';
const COMPACT_FROM_ROWS = 128;

export async function* deliver(watch: Watch, findings: Findings): AsyncGenerator<Announcement> {
  for await (const finding of findings) {
    const { reason, wakes, whenPrinted, kind = wakes[0]?.kind ?? 'check' } = finding;
    await queueFinding(watch, finding);
    countHeartbeat(watch, kind === 'heartbeat');
    await watch.duties.queue?.afterQueued?.(watch, finding);
    if (isDrained(watch)) markAnnounced(watch, lastWakeSeq(watch));
    if (readsQueueAloud(watch) && wakes.length > 0) yield* announceQueue(watch);
    else
      yield {
        at: timestamp(watch.clock),
        kind,
        reason,
        key: wakes[0]?.key ?? null,
        seq: null,
        ...(whenPrinted && { whenPrinted }),
      };
  }
}

export async function queueFinding(watch: Watch, { wakes, commit }: Finding): Promise<void> {
  if (wakes.length > 0) await queueWakes(watch, wakes);
  await commit?.();
}

/** Says each queued wake that no watcher has said yet. */
export async function* announceQueue(watch: Watch): AsyncGenerator<WatchEvent> {
  if (!readsQueueAloud(watch)) return;
  for (const row of await unannouncedWakes(watch)) {
    markAnnounced(watch, row.seq);
    if (watch.duties.queue?.announcesItself(row)) continue;
    const reason = reasonOf(row);
    yield {
      at: timestamp(watch.clock),
      kind: kindOfLine(reason) ?? 'check',
      reason,
      key: row.key,
      seq: row.seq,
    };
  }
}

/** Oldest first. Rows that were queued together under one reason count as one, the last. */
export async function unannouncedWakes(watch: Watch): Promise<QueuedWake[]> {
  const last = lastWakeSeq(watch);
  const recorded = marker(watch, CURSOR).number() ?? 0;
  if (recorded === last) return [];
  // A queue that was started afresh counts from 1 again.
  const through = recorded < last ? recorded : 0;
  const wakes = readWakes(watch);
  const isBloated = wakes.length >= COMPACT_FROM_ROWS && wakes.length >= 2 * distinctWakes(wakes).length;
  // A host empties the queue itself, and may keep the numbers of its rows.
  if (isBloated && watch.duties.queue === undefined) await compactWakes(watch, through);
  return wakes.filter(({ seq, payload }, index) => seq > through && payload !== wakes[index + 1]?.payload);
}

/** Other programs queue rows too, and some hold their text without the kind that callers look for. */
export function reasonOf({ kind, payload }: Wake): string {
  return kindOfLine(payload) ? payload : `${kind}: ${payload}`;
}

/** For a line in FirstMate's format that comes from the queue or from a script. */
export function kindOfLine(line: string): Wake['kind'] | undefined {
  return /^(?:(?:signal|stale|check)(?=:)|heartbeat(?=$|:))/.exec(line)?.[0] as Wake['kind'] | undefined;
}

/** A supervisor drains the queue after this watcher's one line, and acknowledges it before it starts the next. */
export function isDrained({ duties, mode }: Watch): boolean {
  return duties.queue !== undefined && mode === 'block';
}

function readsQueueAloud(watch: Watch): boolean {
  return watch.mode !== 'once' && !isDrained(watch);
}

function markAnnounced(watch: Watch, throughSeq: number): void {
  marker(watch, CURSOR).update(`${throughSeq}\n`);
}
