// From a finding to a printed line: queue it, keep it from being found again, then say it.
import { timestamp } from '../system/clock.ts';
import { lastWakeSeq, queueWakes } from '../task/wake-queue.ts';
import type { WatchEvent } from './event.schema.ts';
import { countHeartbeat } from './heartbeat.ts';
import { markAnnounced, reasonOf, unannouncedWakes } from './herald.ts';
import { hasOwnObserver, resurfaces } from './queue.ts';
import { echoWindow, flushEchoes } from './signals/echo-batch.ts';
import { recordDelivered } from './signals/echo-drop.ts';
import type { Finding, Findings, Watch } from './watch.ts';

const KINDS = ['signal', 'stale', 'heartbeat'] as const;

export type Delivery = WatchEvent & Pick<Finding, 'whenPrinted'>;

export async function* deliver(watch: Watch, findings: Findings): AsyncGenerator<Delivery> {
  for await (const finding of findings) {
    const { reason, wakes, whenPrinted } = finding;
    await store(watch, finding);
    countHeartbeat(watch, reason === 'heartbeat');
    // The supervisor is being woken anyway, so whatever waits in the batch goes along.
    if (watch.lineage.batchesEchoes)
      for await (const echoes of flushEchoes(watch)) await store(watch, echoes);
    if (resurfaces(watch)) markAnnounced(watch, lastWakeSeq(watch));
    if (readsQueueAloud(watch) && wakes.length > 0) yield* announceQueue(watch);
    else
      yield { ...eventOf(watch, reason, wakes[0]?.key ?? null, null), ...(whenPrinted && { whenPrinted }) };
  }
}

/** Says each queued wake that no watcher has said yet. */
export async function* announceQueue(watch: Watch): AsyncGenerator<WatchEvent> {
  if (!readsQueueAloud(watch)) return;
  for (const row of await unannouncedWakes(watch)) {
    markAnnounced(watch, row.seq);
    if (!hasOwnObserver(row)) yield eventOf(watch, reasonOf(row), row.key, row.seq);
  }
}

/** Where nothing drains the queue, what the watcher prints is all that anyone sees. */
function readsQueueAloud(watch: Watch): boolean {
  return watch.mode !== 'once' && !resurfaces(watch);
}

async function store(watch: Watch, { wakes, commit, tasks = [] }: Finding): Promise<void> {
  if (wakes.length > 0) await queueWakes(watch, wakes);
  await commit?.();
  if (echoWindow(watch) > 0) await recordDelivered(watch, tasks);
}

function eventOf({ clock }: Watch, reason: string, key: string | null, seq: number | null): WatchEvent {
  const kind = KINDS.find((each) => reason.startsWith(each)) ?? 'check';
  return { at: timestamp(clock), kind, reason, key, seq };
}
