// FirstMate has two lineages: kunchenguid's (upstream) and dnth's fork. Where they differ is data, here.
import type { Context, Home } from '../task/home.ts';
import { siblingPath } from './scripts.ts';

export interface Lineage {
  readonly name: 'alone' | 'upstream' | 'dnth';
  /** A turn's end is `<id>.turn-ended.<generation>`, and counts only for the task's present generation. */
  readonly turnEndPerGeneration: boolean;
  /** Seen markers hold inode and nanoseconds, with an offset, and every new status line is classified. */
  readonly classifiesSpans: boolean;
  /** Routine signals wait in `.echo-batch`, so that several make one wake. */
  readonly batchesEchoes: boolean;
  /** A finished run, a declared wait or writes to the worktree put off a wedge alarm. */
  readonly defersWedges: boolean;
  /** An idle secondmate is judged by its own watcher's beacon and wake queue. */
  readonly watchesSecondmates: boolean;
  /** Reminders and alarms: open work, overdue decisions, unguarded PRs, undelivered wakes, the bridge. */
  readonly hasBackstops: boolean;
  /** The checkout's own libraries queue a merge and remember which reviews were reported. */
  readonly recordsPrOutcomes: boolean;
  /** `check: rearm-resurface` stops repeating after a few announcements. */
  readonly boundsResurfacing: boolean;
  /** A watcher may not start from a worker's environment. */
  readonly refusesWorkerWatcher: boolean;
  /** A watcher's beacon may be as old as its poll and a minute, where that is more than five minutes. */
  readonly graceFollowsPoll: boolean;
  /** A worker that is known to have stopped is still reported as stale, and then as a possible wedge. */
  readonly doubtsIdleWorkers: boolean;
  readonly pauseResurfaceSeconds: number;
  /** A brief must be filled in, have criteria that parse, and not repeat another task's. */
  readonly vetsBriefs: boolean;
  /** A treehouse slot carries its task's claim, and is leased under a lock of the project's. */
  readonly claimsSlots: boolean;
  /** A worker does not inherit the supervisor's FM_*_OVERRIDE variables. */
  readonly clearsWorkerOverrides: boolean;
  /** A raw command must be one native program that cannot start omp. */
  readonly vetsRawCommands: boolean;
  /** config/crew-harness-fallback names the agent to use while the usual one's quota is spent. */
  readonly hasFallback: boolean;
  /** A brief that opens with `orchestration: enabled` switches OMP's orchestration on. */
  readonly orchestrates: boolean;
  /** `fm-spawn --relaunch` takes a first spawn's options too, and some of them change the record. */
  readonly amendsOnRelaunch: boolean;
}

const UPSTREAM: Lineage = {
  name: 'upstream',
  turnEndPerGeneration: false,
  classifiesSpans: false,
  batchesEchoes: false,
  defersWedges: false,
  watchesSecondmates: false,
  hasBackstops: false,
  recordsPrOutcomes: false,
  boundsResurfacing: false,
  refusesWorkerWatcher: false,
  graceFollowsPoll: false,
  doubtsIdleWorkers: true,
  pauseResurfaceSeconds: 3600,
  vetsBriefs: false,
  claimsSlots: false,
  clearsWorkerOverrides: false,
  vetsRawCommands: false,
  hasFallback: false,
  orchestrates: false,
  amendsOnRelaunch: false,
};

const DNTH: Lineage = {
  name: 'dnth',
  turnEndPerGeneration: true,
  classifiesSpans: true,
  batchesEchoes: true,
  defersWedges: true,
  watchesSecondmates: true,
  hasBackstops: true,
  recordsPrOutcomes: true,
  boundsResurfacing: true,
  refusesWorkerWatcher: true,
  graceFollowsPoll: true,
  doubtsIdleWorkers: true,
  pauseResurfaceSeconds: 2700,
  vetsBriefs: true,
  claimsSlots: true,
  clearsWorkerOverrides: true,
  vetsRawCommands: true,
  hasFallback: true,
  orchestrates: true,
  amendsOnRelaunch: true,
};

const ALONE: Lineage = { ...UPSTREAM, name: 'alone', graceFollowsPoll: true, doubtsIdleWorkers: false };

const detected = new WeakMap<Home, Lineage>();

/** Reads the checkout once for each home. */
export function lineageOf(context: Context): Lineage {
  const lineage = detected.get(context.home) ?? detect(context);
  detected.set(context.home, lineage);
  return lineage;
}

/** The wake library reads the markers that we write, so the functions that it defines decide their form. */
function detect(context: Context): Lineage {
  if (context.home.checkout === undefined) return ALONE;
  const path = siblingPath(context, 'fm-wake-lib.sh');
  const library = path && context.disk.read(path);
  const defines = (name: string): boolean => Boolean(library?.includes(`${name}()`));
  if (defines('fm_wake_signal_seen_current')) return UPSTREAM;
  return defines('fm_wake_status_seen_commit') || defines('fm_wake_turnend_marker_is_stale')
    ? DNTH
    : UPSTREAM;
}

/** Whether the checkout is dnth's fork, which has many more rules and duties than upstream. */
export function isFork(context: Context): boolean {
  return lineageOf(context).name === 'dnth';
}
