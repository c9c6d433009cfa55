// Looks at every task's terminal, once a poll.

import { createHash } from 'node:crypto';
import { locatePanes, readPanes } from '../../task/pane.ts';
import { RecentMap } from '../../task/recent.ts';
import { isDeclaredWait, lastStatusLine } from '../../task/status-log.ts';
import type { Task } from '../../task/task.ts';
import { hasKnownTerminal, targetOf } from '../../task/task.ts';
import type { Pane } from '../../terminal/terminal.ts';
import type { Snapshot } from '../../worker/agent.ts';
import { isInTurn } from '../fleet.ts';
import { guarded } from '../trouble.ts';
import type { Finding, Watch } from '../watch.ts';
import type { PaneVerdict } from './stale.ts';
import { judgeScreen, keepPauseCadence } from './stale.ts';
import { clearAll, type Window, windowMarkers } from './window.ts';

export interface PaneReading {
  readonly screen: string;
  readonly busy: boolean;
}

/** By task id. */
export type Readings = ReadonlyMap<string, PaneReading>;

const HISTORY_LINES = 40;

// A terminal's work for each read grows with its number of windows, so a pane that nothing has drawn on is read once.
const lastRead = new RecentMap<{ pid: number; drawnMs: number; atMs: number; screen: string }>();

interface Panes {
  readonly tasks: readonly Task[];
  /** Tasks whose agent has ended, which has been reported or was asked for. */
  readonly gone: ReadonlySet<string>;
  readonly snapshot?: Snapshot;
}

export async function* observePanes(watch: Watch, { tasks, gone, snapshot }: Panes): AsyncGenerator<Finding> {
  const owners = new Map(tasks.toReversed().map((task) => [targetOf(task), task]));
  const watched = tasks.filter((task) => targetOf(task) !== '' && owners.get(targetOf(task)) === task);
  const screens = await readIdleScreens(
    watch,
    watched.filter(({ id, kind }) => kind !== 'secondmate' && !gone.has(id)),
    snapshot,
  );
  const judgeIdle = watch.duties.panes?.idleJudge?.(watch);
  for (const task of watched) {
    yield* guarded(watch, `the pane of ${task.id}`, async function* () {
      const window = windowOf(watch, task);
      const finding = gone.has(task.id)
        ? judgeEmpty(watch, window)
        : await judge(watch, window, screens.get(task.id), judgeIdle);
      if (finding) yield finding;
    });
  }
}

function windowOf(watch: Watch, task: Task): Window {
  const last = lastStatusLine(watch, task.id);
  return {
    ...windowMarkers(watch, task),
    task,
    target: targetOf(task),
    last,
    isHeld: isDeclaredWait(watch, last),
  };
}

/** A pane without an agent has nothing more to say, but a wait that was declared in it still stands. */
function judgeEmpty(watch: Watch, window: Window): Finding | undefined {
  return window.isHeld ? keepPauseCadence(watch, window, window.hash.text()) : undefined;
}

async function judge(
  watch: Watch,
  window: Window,
  reading: PaneReading | undefined,
  judgeIdle: ((window: Window) => PaneVerdict) | undefined,
): PaneVerdict {
  if (window.task.kind === 'secondmate') return watch.duties.panes?.judgeSecondmate(watch, window);
  if (!window.isHeld && window.paused.exists()) clearAll(window);
  if (reading === undefined) return undefined;
  const found = !reading.busy && (await judgeIdle?.(window));
  return found || judgeScreen(watch, window, hashScreen(reading.screen), reading.busy);
}

/** A pane that cannot be read is left out. */
export async function readScreens(
  watch: Watch,
  tasks: readonly Task[],
  snapshot?: Snapshot,
): Promise<Map<string, PaneReading>> {
  const screens = await captureScreens(watch, tasks.filter(hasKnownTerminal), snapshot);
  const ours = new Map<string, PaneReading>();
  for (const task of tasks) {
    const screen = screens.get(task.id);
    if (screen !== undefined) ours.set(task.id, { screen, busy: isInTurn(watch, task) });
  }
  return new Map([...ours, ...((await watch.duties.panes?.read(watch, tasks, ours)) ?? [])]);
}

/** For a poll, where the screen of a worker in a turn decides nothing. Each capture is work for the terminal. */
async function readIdleScreens(
  watch: Watch,
  tasks: readonly Task[],
  snapshot?: Snapshot,
): Promise<Map<string, PaneReading>> {
  const busy = new Set(
    tasks.filter(
      (task) => hasKnownTerminal(task) && snapshot?.locationOf(task).panes.length && isInTurn(watch, task),
    ),
  );
  const readings = await readScreens(
    watch,
    tasks.filter((task) => !busy.has(task)),
    snapshot,
  );
  for (const { id } of busy) readings.set(id, { screen: '', busy: true });
  return readings;
}

export function hashScreen(screen: string): string {
  return createHash('md5').update(screen).digest('hex');
}

async function captureScreens(
  watch: Watch,
  tasks: readonly Task[],
  snapshot?: Snapshot,
): Promise<Map<string, string>> {
  const locationOf = snapshot?.locationOf ?? (await locatePanes(watch, tasks));
  const now = watch.clock.now();
  const screens = new Map<string, string>();
  const owners = new Map<Pane, string>();
  for (const task of tasks) {
    const [pane] = locationOf(task).panes;
    const last = lastRead.get(task.id);
    // A terminal tells the time in whole seconds.
    const isSame =
      last && last.pid === pane?.pid && last.drawnMs === pane.drawnMs && last.drawnMs + 1000 <= last.atMs;
    if (isSame) screens.set(task.id, last.screen);
    else if (pane) owners.set(pane, task.id);
  }
  for (const [pane, text] of await readPanes(watch, [...owners.keys()], { history: HISTORY_LINES })) {
    const [id, screen] = [owners.get(pane) ?? '', text.trimEnd()];
    screens.set(id, screen);
    if (pane.drawnMs) lastRead.set(id, { pid: pane.pid, drawnMs: pane.drawnMs, atMs: now, screen });
  }
  return screens;
}
