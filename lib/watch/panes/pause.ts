// A worker that has declared a wait is no wedge, but it is looked at again on a long cadence.

import { hasKnownTerminal } from '../../task/task.ts';
import type { WorkEvidence } from '../fleet.ts';
import { activityOf } from '../fleet.ts';
import { marker } from '../marker.ts';
import { type Finding, seconds, staleFinding, type Watch } from '../watch.ts';
import { resetTimer, type Window } from './window.ts';

export const NOT_A_WEDGE = 'rechecked on a long cadence not a wedge';

/** A live agent that says it is waiting gets one look from the supervisor, in case it waits for an answer. */
export async function recheckPause(watch: Watch, window: Window): Promise<WorkEvidence> {
  const { task, isHeld, pauseRechecked } = window;
  const activity = await activityOf(watch, task.id, task);
  if (activity === 'working' || !isHeld) pauseRechecked.remove();
  else pauseRechecked.stamp();
  if (activity === 'working' || !isHeld || task.kind === 'secondmate') return activity;
  // An agent that has gone from a terminal of ours never gets this far.
  if (!hasKnownTerminal(task) && (await watch.duties.panes?.isAgentGone(watch, task))) return 'paused';
  return activity === 'paused' ? 'none' : activity;
}

/** Asking a host may take a script, so a wait is believed for a while. */
export function isPauseFresh(watch: Watch, { isHeld, paused, pauseRechecked }: Window): boolean {
  return isHeld && paused.exists() && pauseRechecked.age() < watch.settings.staleEscalate;
}

export function keepPauseCadence(watch: Watch, window: Window, hash: string): Finding | undefined {
  const { task, target, pauseResurfaced } = window;
  holdAsPaused(window, hash);
  const declared = marker(watch, `${task.id}.status`);
  const age = Number.isFinite(declared.age()) ? declared.age() : 0;
  const wait = watch.duties.panes?.nameWait?.(watch, window);
  const isNewWait = wait !== undefined && pauseResurfaced.exists() && pauseResurfaced.text() !== wait;
  if (!isNewWait && Math.min(age, pauseResurfaced.age()) < watch.settings.pauseResurface) return undefined;
  const detail = `paused ${seconds(age)}, awaiting external - declared pause, ${NOT_A_WEDGE}; confirm the wait still holds`;
  return staleFinding(task.id, target, detail, () => notePauseSurfaced(watch, window));
}

export function holdAsPaused(window: Window, hash: string): void {
  window.stale.update(hash);
  window.paused.update('');
  resetTimer(window);
}

/** Whether this very wait has woken the supervisor of late, under a host that tells waits apart. */
export function wasPauseSurfaced(watch: Watch, window: Window): boolean {
  const { pauseResurfaced } = window;
  return (
    pauseResurfaced.age() < watch.settings.pauseResurface &&
    pauseResurfaced.text() === watch.duties.panes?.nameWait?.(watch, window)
  );
}

export function notePauseSurfaced(watch: Watch, window: Window): void {
  const wait = watch.duties.panes?.nameWait?.(watch, window);
  if (wait === undefined) window.pauseResurfaced.stamp();
  else window.pauseResurfaced.write(wait);
}
