// What a host adds to the watcher. It is apart from `Host`, so that no other program loads any of it.
// Each part is optional, and a home that stands alone has none.

import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Wake } from '../task/wake-queue.ts';
import type { CheckResult } from './checks.ts';
import type { Fleet, WorkEvidence } from './fleet.ts';
import type { Readings } from './panes/observe.ts';
import type { PaneVerdict } from './panes/stale.ts';
import type { Window } from './panes/window.ts';
import type { News, SignalFile } from './signals.ts';
import type { Finding, Findings, Watch } from './watch.ts';

export interface Duties {
  /** Comes before the watcher lock, and may refuse. */
  prepare?(context: Context): Promise<void>;
  /** The path by which the host's guards know its watcher. */
  scriptPath?(context: Context): string;
  observers?(watch: Watch): Observer[];
  /** Runs a check that is one of the host's own. Undefined for any other. */
  runCheck?(watch: Watch, name: string): Promise<CheckResult | undefined>;
  /** Undefined if it knows no better than the agent's own signals. */
  askActivity?(watch: Watch, id: string): Promise<WorkEvidence | undefined>;
  readonly queue?: QueueDuties;
  readonly signals?: SignalDuties;
  readonly panes?: PaneDuties;
}

/** It lives as long as one watcher, and is called at whichever of these moments it has a method for. */
export interface Observer {
  /** `reclaimed` says that the last watcher died holding the lock. */
  begin?(reclaimed: boolean): Promise<void>;
  /** First in each poll. */
  poll?(fleet: Fleet): Findings;
  /** With the checks, for slow work. It gets a `watch` with locks of its own. */
  background?(watch: Watch): Findings;
  afterPoll?(fleet: Fleet): void;
  queueChanged?(): Findings;
  /** Between polls, once it has scheduled the topic `host`. */
  attend?(): Findings;
  /** If it throws, the watcher lock stays. */
  leave?(watch: Watch): Promise<void>;
}

/** For a supervisor that drains the queue between the runs of a blocking watcher. */
export interface QueueDuties {
  /** One of its observers announces this row. */
  announcesItself(row: Wake): boolean;
  afterQueued?(watch: Watch, finding: Finding): Promise<void>;
  afterPrinted(watch: Watch, line: string): Promise<void>;
}

export interface SignalDuties {
  /** In place of a look at the last line. */
  classify(watch: Watch, log: SignalFile): News;
  /** Whether the bare turn ends of these workers, which are not provably at work, can be passed over. */
  canPassOver(watch: Watch, tasks: readonly Task[]): Promise<boolean>;
  /** True if it has taken these files, which are not urgent, to announce later. */
  defer(watch: Watch, names: readonly string[]): boolean;
}

export interface PaneDuties {
  /** The `busy` that a launch writes is believed, since not all its hooks report a first turn. */
  readonly believesLaunch: boolean;
  /** A worker that is known to have stopped is still reported as stale, and then as a possible wedge. */
  readonly doubtsIdleWorkers: boolean;
  /** A window as part of a marker's name. */
  markerKey(text: string): string;
  /** Those of these panes that it can read better than we have, or at all. */
  read(watch: Watch, tasks: readonly Task[], ours: Readings): Promise<Readings>;
  /** For a terminal whose processes we cannot see. */
  isAgentGone(watch: Watch, task: Task): Promise<boolean>;
  judgeSecondmate(watch: Watch, window: Window): PaneVerdict;
  /** Called once a poll. What it returns is asked first about each pane that is not busy. */
  idleJudge?(watch: Watch): (window: Window) => PaneVerdict;
  /** Undefined unless something explains the quiet of a pane whose wedge timer has run out. */
  deferWedge?(watch: Watch, window: Window, idleMs: number): Promise<Deferral | undefined>;
  /** Tells one declared wait from the next, so that each is reported once however the screen ticks. */
  nameWait?(watch: Watch, window: Window): string;
}

export interface Deferral {
  /** No deferral may hide a task for good. */
  readonly reminder?: Finding;
}
