// A worker that has declared a wait is no wedge, but it is looked at again on a long cadence.
import { isAgentGone } from '../../firstmate/backends.ts';
import { signatureOf } from '../../task/seen.ts';
import { crewState } from '../crew.ts';
import { marker } from '../marker.ts';
import { type Finding, seconds, staleFinding, type Watch } from '../watch.ts';
import { resetTimer, type Window } from './markers.ts';

export const NOT_A_WEDGE = 'rechecked on a long cadence not a wedge';

export type PauseClass = 'working' | 'paused' | 'run-done' | 'none';

/** A live agent that says it is waiting gets one look from the supervisor, in case it waits for an answer. */
export async function pauseClass(watch: Watch, window: Window): Promise<PauseClass> {
  const { task, isHeld, pauseRechecked } = window;
  const { verdict } = await crewState(watch, task.id, task);
  if (verdict === 'working' || !isHeld) pauseRechecked.remove();
  else pauseRechecked.stamp();
  if (verdict === 'working') return verdict;
  // A tmux agent that has gone never gets this far.
  const isPaused =
    isHeld && task.kind !== 'secondmate'
      ? task.backend !== 'tmux' && (await isAgentGone(watch, task))
      : verdict === 'paused';
  if (isPaused) return 'paused';
  return verdict === 'run-done' && watch.lineage.defersWedges ? verdict : 'none';
}

/** Asking for the crew's state takes a bash script, so a wait is believed for a while. */
export function isPauseFresh(watch: Watch, { isHeld, paused, pauseRechecked }: Window): boolean {
  return isHeld && paused.exists() && pauseRechecked.age() < watch.settings.staleEscalate;
}

export function keepPauseCadence(watch: Watch, window: Window, hash: string): Finding | undefined {
  const { task, target, pauseResurfaced } = window;
  holdAsPaused(window, hash);
  const declared = marker(watch, `${task.id}.status`);
  const age = Number.isFinite(declared.age()) ? declared.age() : 0;
  const isNewWait = pauseResurfaced.exists() && !holdsDeclaration(watch, window);
  if (!isNewWait && Math.min(age, pauseResurfaced.age()) < watch.settings.pauseResurface) return undefined;
  const detail = `paused ${seconds(age)}, awaiting external - declared pause, ${NOT_A_WEDGE}; confirm the wait still holds`;
  return staleFinding(task.id, target, detail, () => notePauseSurfaced(watch, window));
}

export function holdAsPaused(window: Window, hash: string): void {
  window.stale.update(hash);
  window.paused.update('');
  resetTimer(window);
}

/** Whether this very declaration has woken the supervisor of late, in a lineage that keeps track. */
export function wasPauseSurfaced(watch: Watch, window: Window): boolean {
  const isRecent = window.pauseResurfaced.age() < watch.settings.pauseResurface;
  return watch.lineage.defersWedges && isRecent && holdsDeclaration(watch, window);
}

export function notePauseSurfaced(watch: Watch, window: Window): void {
  if (watch.lineage.defersWedges) window.pauseResurfaced.write(declarationOf(watch, window));
  else window.pauseResurfaced.stamp();
}

function holdsDeclaration(watch: Watch, window: Window): boolean {
  return !watch.lineage.defersWedges || window.pauseResurfaced.text() === declarationOf(watch, window);
}

function declarationOf(watch: Watch, { task }: Window): string {
  const found = watch.disk.stat(marker(watch, `${task.id}.status`).path);
  return `declared:${found ? signatureOf(watch, found) : ''}`;
}
