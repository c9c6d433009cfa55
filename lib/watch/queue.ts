// Wakes that other processes queue, and the gaps between watchers, as a FirstMate checkout wants them reported.
import { messageOf } from '../system/errors.ts';
import { readWakes, type Wake } from '../task/wake-queue.ts';
import { isBridgeRow, observeBridgeDoorbell } from './backstops/bridge.ts';
import { reasonOf, unannouncedWakes } from './herald.ts';
import { type Marker, marker } from './marker.ts';
import {
  claimDowntime,
  giveUpResurfacing,
  isSuccessor,
  RESURFACE_REASON,
  reopenDowntime,
} from './resurface.ts';
import type { Finding, Watch } from './watch.ts';

export class QueueObserver {
  /** A downtime has been claimed, and the supervisor has yet to hear of it. */
  private owesResurface = false;

  constructor(private readonly watch: Watch) {}

  /** `reclaimed` says that the last watcher died holding the lock. */
  async begin(reclaimed: boolean): Promise<void> {
    const { watch } = this;
    if (!resurfaces(watch)) return;
    if (!isSuccessor(watch)) await reopenDowntime(watch);
    this.owesResurface = ((await claimDowntime(watch)) || reclaimed) && !isSuccessor(watch);
  }

  async *observe(): AsyncGenerator<Finding> {
    const { watch } = this;
    if (watch.home.checkout === undefined) return;
    yield* observeBridgeDoorbell(watch);
    yield* observeProcessEvents(watch);
    if (!resurfaces(watch)) return;
    const wasOwed = this.owesResurface;
    this.owesResurface = false;
    const isDue = wasOwed || (!isSuccessor(watch) && (await claimDowntime(watch)));
    const fresh = (await unannouncedWakes(watch)).filter((row) => !hasOwnObserver(row));
    // The end of a recovery is news even to a supervisor that is busy with an earlier wake.
    const news =
      fresh.find(({ key }) => key.startsWith('recovery:')) ?? (isDue && !wasOwed ? fresh[0] : undefined);
    if (news) yield { reason: reasonOf(news), wakes: [] };
    else if (isDue && !(await giveUpResurfacing(watch))) yield { reason: RESURFACE_REASON, wakes: [] };
  }
}

/** Only FirstMate's blocking watcher has a supervisor that drains and acknowledges between its runs. */
export function resurfaces({ home, mode }: Watch): boolean {
  return home.checkout !== undefined && mode === 'block';
}

export function hasOwnObserver(row: Wake): boolean {
  return isProcessEvent(row) || isBridgeRow(row);
}

function* observeProcessEvents(watch: Watch): Generator<Finding> {
  const seen = (key: string): Marker => marker(watch, `.seen-procevent-${Buffer.from(key).toString('hex')}`);
  const queued = new Set(readWakes(watch).flatMap((row) => (isProcessEvent(row) ? row.key : [])));
  const keys = [...queued].filter((key) => !seen(key).exists());
  const whenPrinted = (): void => {
    try {
      for (const key of keys) seen(key).write('');
    } catch (error) {
      // The line is out, so the wake has been delivered whatever happens here.
      watch.warn(`a process event will be reported again: ${messageOf(error)}`);
    }
  };
  if (keys.length > 0)
    yield { reason: `check: process-event result captured: ${keys.join(' ')}`, wakes: [], whenPrinted };
}

function isProcessEvent({ kind, key }: Wake): boolean {
  return kind === 'check' && key.startsWith('procevent:');
}
