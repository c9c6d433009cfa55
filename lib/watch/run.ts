// One watcher's life: take the home, poll and attend until it is time to end, then leave things as the next expects.
import type { HeldLock } from '../custody/locks.ts';
import { timestamp } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { publishDowntime } from '../task/downtime.ts';
import type { Context } from '../task/home.ts';
import { removeCheckCopies } from './checks/custom.ts';
import { Children } from './children.ts';
import { announceQueue, deliver } from './deliver.ts';
import type { WatchEvent } from './event.schema.ts';
import { FileEvents } from './file-events.ts';
import { logDelivery } from './logs.ts';
import { marker } from './marker.ts';
import { openWatch } from './open.ts';
import { RESURFACE_REASON } from './resurface.ts';
import { Rounds } from './rounds.ts';
import { beacon, describeHolder, takeWatcherLock } from './singleton.ts';
import type { Mode, Watch } from './watch.ts';

export interface WatchRequest {
  readonly mode: Mode;
  /** Settles when the watcher is to stop at once. Work may then still be under way, so end the process next. */
  readonly stopped: Promise<void>;
  report(event: WatchEvent): void;
  warn(text: string): void;
}

export async function runWatcher(context: Context, request: WatchRequest): Promise<'ended' | 'stopped'> {
  const children = new Children(context);
  const watch = await openWatch({ ...context, programs: children.programs }, request.mode, request.warn);
  const lock = await takeWatcherLock(watch);
  if (lock === undefined) {
    const reason = describeHolder(watch);
    if (request.mode === 'follow')
      throw new Refusal('watcher-running', `${reason}; stop that one first`, 'later');
    if (request.mode === 'block')
      request.report({ at: timestamp(watch.clock), kind: 'already-running', reason, key: null, seq: null });
    return 'ended';
  }
  // A stop may find the loop in the middle of a lock, so leaving takes its own.
  const leaving = { ...watch, locks: watch.locks.branch() };
  const rounds = new Rounds(watch);
  const files = new FileEvents(watch);
  const events = watchHome(watch, lock, rounds, files);
  const stopped = request.stopped.then(() => 'stopped' as const);
  let last: WatchEvent | undefined;
  let isOver = false;
  const consume = async (): Promise<'ended'> => {
    for await (const event of events) {
      if (isOver) break;
      last = event;
      request.report(event);
      if (watch.home.checkout) await logDelivery(watch, event.reason);
      if (watch.mode === 'block') break;
    }
    return 'ended';
  };
  let end: 'ended' | 'stopped';
  try {
    const consuming = consume();
    end = await Promise.race([consuming, stopped]);
    // A wake that has been printed counts, whatever signal comes after it.
    if (watch.mode === 'block' && last) end = await consuming;
  } finally {
    isOver = true;
    files.close();
    children.endAll();
    await leave(leaving, lock, last);
  }
  if (watch.mode !== 'once' || end === 'stopped') return end;
  return Promise.race([rounds.recoveries.settle().then(() => end), stopped]);
}

async function* watchHome(
  watch: Watch,
  lock: HeldLock,
  rounds: Rounds,
  files: FileEvents,
): AsyncGenerator<WatchEvent> {
  const { agenda } = watch;
  await rounds.queue.begin(lock.reclaimed);
  if (!marker(watch, '.last-heartbeat').exists()) marker(watch, '.last-heartbeat').touch();
  agenda.add('poll');
  // If the lock is no longer ours, another watcher has the home.
  while (lock.isOurs()) {
    const isPoll = agenda.take('poll').length > 0;
    if (isPoll) {
      beacon(watch).touch();
      if (watch.mode !== 'once') files.listen();
    }
    yield* deliver(watch, isPoll ? rounds.poll() : rounds.attend());
    yield* announceQueue(watch);
    if (watch.mode === 'once') return;
    if (isPoll) agenda.add('poll', '', watch.settings.poll);
    await agenda.wait();
  }
}

/** If the downtime cannot be recorded the lock stays, and tells the next watcher of the gap instead. */
async function leave(watch: Watch, lock: HeldLock, last: WatchEvent | undefined): Promise<void> {
  if (!lock.isOurs()) return;
  removeCheckCopies(watch);
  const opensGap =
    watch.home.checkout !== undefined && watch.mode !== 'once' && last?.reason !== RESURFACE_REASON;
  if (opensGap) await publishDowntime(watch);
  lock.release();
}
