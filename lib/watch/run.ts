// One watcher's life: take the home, watch until it is time to end or it is stopped, and leave.

import { proveAuthority } from '../claims/authority.ts';
import { timestamp } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import type { Outcome, Programs, RunOptions } from '../system/programs.ts';
import type { System } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import type { Duties } from './duties.ts';
import type { WatchEvent } from './event.schema.ts';
import { describeHolder, takeWatcherLock } from './lock.ts';
import { WatchLoop } from './loop.ts';
import { Agenda } from './schedule.ts';
import { readWatchSettings } from './settings.ts';
import type { Mode, Watch } from './watch.ts';

export interface WatchRequest {
  readonly mode: Mode;
  readonly duties: Duties;
  /** Settles when the watcher is to stop at once. Work may then still be under way, so end the process next. */
  readonly stopped: Promise<void>;
  /** False if it could not be printed. */
  report(event: WatchEvent): boolean;
  warn(text: string): void;
}

type End = 'ended' | 'stopped';

export async function runWatcher(context: Context, request: WatchRequest): Promise<End> {
  const children = new Children(context);
  const watch = await openWatch({ ...context, programs: children.programs }, request);
  const lock = await takeWatcherLock(watch);
  if (lock === undefined) return decline(watch, request);
  const loop = new WatchLoop(watch, lock, request.report);
  const stopped = request.stopped.then((): End => 'stopped');
  const watching = loop.run().then((): End => 'ended');
  let end: End;
  try {
    end = await Promise.race([watching, stopped]);
    // A wake that has been printed counts, whatever signal comes after it.
    if (watch.mode === 'block' && loop.hasReported) end = await watching;
  } finally {
    children.endAll();
    await loop.leave();
  }
  if (watch.mode !== 'once' || end === 'stopped') return end;
  return Promise.race([loop.recoveries.settle().then(() => end), stopped]);
}

/** Everything that comes before the watcher lock. Authority is proved now, while our ancestry is whole. */
export async function openWatch(
  context: Context,
  { mode, duties, warn }: Pick<WatchRequest, 'mode' | 'duties' | 'warn'>,
): Promise<Watch> {
  const settings = readWatchSettings(context);
  const authority = proveAuthority(context);
  await duties.prepare?.(context);
  context.disk.makeDirectory(context.home.state);
  return { ...context, mode, duties, warn, settings, authority, agenda: new Agenda(context.clock) };
}

function decline(watch: Watch, { mode, report }: WatchRequest): End {
  const reason = describeHolder(watch);
  if (mode === 'follow') throw new Refusal('watcher-running', `${reason}; stop that one first`);
  if (mode === 'block')
    report({ at: timestamp(watch.clock), kind: 'already-running', reason, key: null, seq: null });
  return 'ended';
}

/** Checks and a host's scripts run in process groups of their own, which would outlive a stopped watcher. */
class Children {
  readonly programs: Programs;
  private readonly groups = new Set<number>();

  constructor(private readonly system: System) {
    const { programs } = system;
    this.programs = {
      ...programs,
      run: (program, args, options) => this.track(options, (tracked) => programs.run(program, args, tracked)),
      runShell: (text, options) => this.track(options, (tracked) => programs.runShell(text, tracked)),
    };
  }

  /** A group is known only while its call is under way, so its id is still its own. */
  endAll(): void {
    for (const group of this.groups) this.system.processes.signal(-group, 'SIGKILL');
  }

  private async track(options: RunOptions, run: (options: RunOptions) => Promise<Outcome>): Promise<Outcome> {
    if (options.onGroup === undefined) return run(options);
    let own = 0;
    const onGroup = (group: number): void => {
      own = group;
      this.groups.add(group);
      options.onGroup?.(group);
    };
    return run({ ...options, onGroup }).finally(() => this.groups.delete(own));
  }
}
