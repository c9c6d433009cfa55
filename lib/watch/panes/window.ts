// What the watcher remembers of one window, in the files that FirstMate's watcher uses.

import type { Task } from '../../task/task.ts';
import { targetOf } from '../../task/task.ts';
import { type Marker, marker } from '../marker.ts';
import type { Watch } from '../watch.ts';

const PREFIXES = {
  /** The latest screen, and how many polls in a row have found it again. */
  hash: 'hash',
  count: 'count',
  /** The screen that has been dealt with. */
  stale: 'stale',
  /** The wedge timer, and how often it has run out. */
  timer: 'stale-since',
  escalations: 'wedge-escalations',
  paused: 'paused',
  pauseRechecked: 'paused-rechecked',
  pauseResurfaced: 'paused-resurfaced',
  waitSince: 'wait-since',
  waitResurfaced: 'wait-resurfaced',
  writingSince: 'writing-since',
  writingResurfaced: 'writing-resurfaced',
  inconclusive: 'remote-inconclusive',
  churnSince: 'churn-since',
} as const;

export type WindowMarkers = Readonly<Record<keyof typeof PREFIXES, Marker>>;

/** A task's terminal, as one poll finds it. */
export interface Window extends WindowMarkers {
  readonly task: Task;
  readonly target: string;
  /** The last status line, and whether it declares a wait. */
  readonly last: string;
  readonly isHeld: boolean;
}

export function windowMarkers(watch: Watch, task: Task): WindowMarkers {
  const key = watch.duties.panes?.markerKey(targetOf(task)) ?? targetOf(task).replace(/[:/]/g, '_');
  const entries = Object.entries(PREFIXES).map(([name, prefix]) => [
    name,
    marker(watch, `.${prefix}-${key}`),
  ]);
  return Object.fromEntries(entries);
}

export function clearDeferrals({ waitSince, waitResurfaced, writingSince, writingResurfaced }: Window): void {
  for (const each of [waitSince, waitResurfaced, writingSince, writingResurfaced]) each.remove();
}

export function resetTimer(window: Window): void {
  window.timer.remove();
  window.escalations.remove();
  clearDeferrals(window);
}

export function clearStale(window: Window): void {
  resetTimer(window);
  window.stale.remove();
  window.inconclusive.remove();
}

export function clearPause({ paused, pauseRechecked, pauseResurfaced }: Window): void {
  for (const each of [paused, pauseRechecked, pauseResurfaced]) each.remove();
}

export function clearAll(window: Window): void {
  clearStale(window);
  clearPause(window);
}
