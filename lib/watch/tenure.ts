// A watcher's time with the lock: poll and attend, then leave things as the next watcher expects them.
import type { HeldLock } from '../custody/locks.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { publishDowntime } from '../task/wake-queue.ts';
import { removeCheckCopies } from './checks/custom.ts';
import { announceQueue, type Delivery, deliver } from './deliver.ts';
import type { WatchEvent } from './event.schema.ts';
import { FileEvents } from './file-events.ts';
import { logDelivery } from './logs.ts';
import { marker } from './marker.ts';
import { RESURFACE_REASON } from './resurface.ts';
import { Rounds } from './rounds.ts';
import { beacon } from './singleton.ts';
import type { Watch } from './watch.ts';

export class Tenure {
  readonly rounds: Rounds;
  lastEvent: WatchEvent | undefined;
  private readonly files: FileEvents;
  /** A stop may find the loop in the middle of a lock, so leaving takes its own. */
  private readonly leaving: Watch;
  private isOver = false;

  constructor(
    private readonly watch: Watch,
    private readonly lock: HeldLock,
    private readonly report: (event: WatchEvent) => boolean,
  ) {
    this.rounds = new Rounds(watch);
    this.files = new FileEvents(watch);
    this.leaving = { ...watch, locks: watch.locks.branch() };
  }

  async run(): Promise<void> {
    for await (const { whenPrinted, ...event } of this.events()) {
      if (this.isOver) return;
      this.lastEvent = event;
      if (this.report(event)) whenPrinted?.();
      if (this.watch.home.checkout) await logDelivery(this.watch, event.reason);
      if (this.watch.mode === 'block') return;
    }
  }

  /** If the gap cannot be recorded the lock stays, and tells the next watcher of it instead. */
  async leave(): Promise<void> {
    const { leaving, lock } = this;
    this.isOver = true;
    this.files.close();
    this.rounds.close();
    // Ends the loop's wait.
    leaving.agenda.add('poll');
    if (!lock.isOurs()) return;
    removeCheckCopies(leaving);
    const opensGap =
      leaving.home.checkout && leaving.mode !== 'once' && this.lastEvent?.reason !== RESURFACE_REASON;
    if (opensGap) await publishDowntime(leaving).catch(refuseToLeave);
    lock.release();
  }

  private async *events(): AsyncGenerator<Delivery> {
    const { watch, lock, rounds } = this;
    const { agenda } = watch;
    await rounds.queue.begin(lock.reclaimed);
    if (!marker(watch, '.last-heartbeat').exists()) marker(watch, '.last-heartbeat').touch();
    agenda.add('poll');
    // If the lock is no longer ours, another watcher has the home.
    while (!this.isOver && lock.isOurs()) {
      const isPoll = agenda.take('poll').length > 0;
      if (isPoll) beacon(watch).touch();
      if (isPoll && watch.mode !== 'once') this.files.listen();
      yield* deliver(watch, isPoll ? rounds.poll() : rounds.attend());
      yield* announceQueue(watch);
      if (watch.mode === 'once') return;
      if (isPoll) agenda.add('poll', '', watch.settings.poll);
      await agenda.wait();
    }
  }
}

function refuseToLeave(error: unknown): never {
  const message = `watcher: recovery state could not be persisted; retaining stale lock evidence (${messageOf(error)})`;
  throw new Refusal('downtime-unrecorded', message, 'fault');
}
