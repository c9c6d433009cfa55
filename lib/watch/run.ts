// One watcher's life: take the home, watch until it is time to end or it is stopped, and leave.
import { timestamp } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { Children } from './children.ts';
import type { WatchEvent } from './event.schema.ts';
import { openWatch } from './open.ts';
import { describeHolder, takeWatcherLock } from './singleton.ts';
import { Tenure } from './tenure.ts';
import type { Mode, Watch } from './watch.ts';

export interface WatchRequest {
  readonly mode: Mode;
  /** Settles when the watcher is to stop at once. Work may then still be under way, so end the process next. */
  readonly stopped: Promise<void>;
  /** False if it could not be printed. */
  report(event: WatchEvent): boolean;
  warn(text: string): void;
}

type End = 'ended' | 'stopped';

export async function runWatcher(context: Context, request: WatchRequest): Promise<End> {
  const children = new Children(context);
  const watch = await openWatch({ ...context, programs: children.programs }, request.mode, request.warn);
  const lock = await takeWatcherLock(watch);
  if (lock === undefined) return decline(watch, request);
  const tenure = new Tenure(watch, lock, request.report);
  const stopped = request.stopped.then((): End => 'stopped');
  const watching = tenure.run().then((): End => 'ended');
  let end: End;
  try {
    end = await Promise.race([watching, stopped]);
    // A wake that has been printed counts, whatever signal comes after it.
    if (watch.mode === 'block' && tenure.lastEvent) end = await watching;
  } finally {
    children.endAll();
    await tenure.leave();
  }
  if (watch.mode !== 'once' || end === 'stopped') return end;
  return Promise.race([tenure.rounds.recoveries.settle().then(() => end), stopped]);
}

function decline(watch: Watch, { mode, report }: WatchRequest): End {
  const reason = describeHolder(watch);
  if (mode === 'follow') throw new Refusal('watcher-running', `${reason}; stop that one first`, 'later');
  if (mode === 'block')
    report({ at: timestamp(watch.clock), kind: 'already-running', reason, key: null, seq: null });
  return 'ended';
}
