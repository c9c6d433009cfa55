import { hasKnownTerminal } from '../../task/task.ts';
import { readActivity } from '../../worker/activity.ts';
import type { WorkEvidence } from '../fleet.ts';
import { activityOf } from '../fleet.ts';
import { isAway, marker } from '../marker.ts';
import { turnAge } from '../signals.ts';
import { isRelevant, markSurfaced, wasSurfaced } from '../status.ts';
import { logTriage } from '../trouble.ts';
import { type Finding, seconds, staleFinding, type Watch } from '../watch.ts';
import { clearAll, clearDeferrals, clearPause, clearStale, resetTimer, type Window } from './window.ts';

// A pane that is not busy and shows the same screen poll after poll has finished, is waiting, or is stuck.

export type PaneVerdict = Promise<Finding | undefined>;

const STALE_AT_COUNT = 2;

export async function judgeScreen(watch: Watch, window: Window, hash: string, busy: boolean): PaneVerdict {
  const count = countSighting(watch, window, hash);
  if (busy) return judgeBusy(watch, window, hash, count);
  if (count === 'new' || count < STALE_AT_COUNT) return judgeChanging(watch, window, hash, count === 'new');
  const isFirst = window.stale.text() !== hash;
  if (isAway(watch)) return isFirst ? surface(window, hash) : undefined;
  if (!isRelevant(watch, window.last))
    return isFirst ? judgeSilent(watch, window, hash) : judgeStillSilent(watch, window, hash);
  if (isFirst) return judgeFinished(watch, window, hash);
  return window.timer.exists() ? runWedgeTimer(watch, window) : undefined;
}

/** Watchers that are restarted in quick succession must not count one moment as several polls. */
function countSighting({ settings }: Watch, window: Window, hash: string): number | 'new' {
  if (window.hash.text() !== hash) {
    window.hash.write(hash);
    window.count.update('0\n');
    return 'new';
  }
  const count = window.count.number() ?? 0;
  if (count >= STALE_AT_COUNT || (count === 0 && window.hash.age() < 0.9 * settings.poll)) return count;
  window.count.write(`${count + 1}\n`);
  return count + 1;
}

/** Busy is believed only for so long, since a hung call looks just the same. */
async function judgeBusy(watch: Watch, window: Window, hash: string, count: number | 'new'): PaneVerdict {
  const isOverlong = turnAge(watch, window.task) >= watch.settings.busyTurnMax;
  if (isOverlong && window.isHeld && !isAway(watch)) return keepPauseCadence(watch, window, hash);
  if (window.paused.exists() && (count === 'new' || count >= STALE_AT_COUNT)) clearAll(window);
  if (isOverlong) return runWedgeTimer(watch, window);
  resetTimer(window);
  return undefined;
}

async function judgeChanging(watch: Watch, window: Window, hash: string, isNew: boolean): PaneVerdict {
  resetTimer(window);
  if (!isNew) return undefined;
  if (!window.isHeld || isAway(watch)) {
    if (window.paused.exists()) clearAll(window);
    return undefined;
  }
  const standing = await recheckPause(watch, window);
  if (standing === 'paused') return keepPauseCadence(watch, window, hash);
  if (standing === 'working' || !watch.duties.panes?.nameWait) clearPause(window);
  clearStale(window);
  return undefined;
}

/** The last line says that the worker has stopped, but a pipeline that it then started may still be running. */
async function judgeFinished(watch: Watch, window: Window, hash: string): PaneVerdict {
  const { task, last } = window;
  const activity = await activityOf(watch, task.id, task);
  if (activity === 'working') return absorbWorking(watch, window, hash);
  if (activity === 'run-done') return absorbDone(watch, window, hash, 'run-step done');
  if (!watch.duties.panes?.doubtsIdleWorkers && wasSurfaced(watch, task.id, last))
    return absorbDone(watch, window, hash, 'already reported');
  return surface(window, hash, () => markSurfaced(watch, task.id, last));
}

async function judgeSilent(watch: Watch, window: Window, hash: string): PaneVerdict {
  switch (await recheckPause(watch, window)) {
    case 'working':
      clearAll(window);
      return absorbWorking(watch, window, hash);
    case 'paused':
      return keepPauseCadence(watch, window, hash);
    case 'run-done':
      return absorbDone(watch, window, hash, 'run-step done');
    case 'none':
      if (!window.isHeld) return surface(window, hash, () => clearPause(window));
      if (wasPauseSurfaced(watch, window)) return keepPauseCadence(watch, window, hash);
      return surface(window, hash, () => {
        window.paused.update('');
        notePauseSurfaced(watch, window);
      });
  }
}

async function judgeStillSilent(watch: Watch, window: Window, hash: string): PaneVerdict {
  if (window.isHeld) {
    if (isPauseFresh(watch, window) || (await recheckPause(watch, window)) !== 'working')
      return keepPauseCadence(watch, window, hash);
    clearPause(window);
  }
  const isAtRest =
    !watch.duties.panes?.doubtsIdleWorkers && readActivity(watch, window.task).state === 'idle';
  return isAtRest ? undefined : runWedgeTimer(watch, window);
}

function absorbWorking(watch: Watch, window: Window, hash: string): undefined {
  window.stale.write(hash);
  startWedgeTimer(window);
  logTriage(watch, `absorbed stale (provably working): ${window.target}`);
}

function absorbDone(watch: Watch, window: Window, hash: string, why: string): undefined {
  window.stale.write(hash);
  resetTimer(window);
  logTriage(watch, `absorbed stale (${why}): ${window.target}`);
}

function surface(window: Window, hash: string, also?: () => void): Finding {
  return staleFinding(window.task.id, window.target, undefined, () => {
    window.stale.write(hash);
    window.timer.remove();
    clearDeferrals(window);
    also?.();
  });
}

/** A pane that stays as it is raises the alarm again and again. Nothing is stopped on the evidence of a screen. */
async function runWedgeTimer(watch: Watch, window: Window): PaneVerdict {
  const idle = window.timer.stampAge();
  if (idle === undefined) {
    startWedgeTimer(window);
    logTriage(watch, `absorbed stale, timer reset: ${window.target}`);
    return undefined;
  }
  if (idle < watch.settings.staleEscalate) return undefined;
  const deferred = await watch.duties.panes?.deferWedge?.(watch, window, idle);
  return deferred ? deferred.reminder : escalate(watch, window, idle);
}

function startWedgeTimer(window: Window): void {
  window.timer.stamp();
  clearDeferrals(window);
}

function escalate(watch: Watch, window: Window, idle: number): Finding {
  const count = (window.escalations.number() ?? 0) + 1;
  const demand = `, demand-deep-inspection: same pane has wedge-escalated ${count} times in a row - do not re-absorb on the run-step/pane state alone`;
  const detail = `idle ${seconds(idle)}, possible wedge, escalation ${count}${count >= watch.settings.demandInspectionAt ? demand : ''}`;
  return staleFinding(window.task.id, window.target, detail, () => {
    window.escalations.write(`${count}\n`);
    window.timer.remove();
    clearDeferrals(window);
  });
}

// A worker that has declared a wait is no wedge, but it is looked at again on a long cadence.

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
