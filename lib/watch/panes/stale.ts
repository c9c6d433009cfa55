// A pane that is not busy and shows the same screen poll after poll has finished, is waiting, or is stuck.
import { readTurn } from '../../worker/turn.ts';
import { crewState } from '../crew.ts';
import { logTriage } from '../logs.ts';
import { isAway } from '../marker.ts';
import { turnAge } from '../signals/files.ts';
import { isRelevant, markSurfaced, wasSurfaced } from '../status.ts';
import { type Finding, staleFinding, type Watch } from '../watch.ts';
import { clearAll, clearDeferrals, clearPause, clearStale, resetTimer, type Window } from './markers.ts';
import { isPauseFresh, keepPauseCadence, notePauseSurfaced, pauseClass, wasPauseSurfaced } from './pause.ts';
import { runWedgeTimer, startWedgeTimer } from './wedge.ts';

type Verdict = Promise<Finding | undefined>;

const STALE_AT_COUNT = 2;

export async function judgeScreen(watch: Watch, window: Window, hash: string, busy: boolean): Verdict {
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
async function judgeBusy(watch: Watch, window: Window, hash: string, count: number | 'new'): Verdict {
  const isOverlong = turnAge(watch, window.task) >= watch.settings.busyTurnMax;
  if (isOverlong && window.isHeld && !isAway(watch)) return keepPauseCadence(watch, window, hash);
  if (window.paused.exists() && (count === 'new' || count >= STALE_AT_COUNT)) clearAll(window);
  if (isOverlong) return runWedgeTimer(watch, window);
  resetTimer(window);
  return undefined;
}

async function judgeChanging(watch: Watch, window: Window, hash: string, isNew: boolean): Verdict {
  resetTimer(window);
  if (!isNew) return undefined;
  if (!window.isHeld || isAway(watch)) {
    if (window.paused.exists()) clearAll(window);
    return undefined;
  }
  const standing = await pauseClass(watch, window);
  if (standing === 'paused') return keepPauseCadence(watch, window, hash);
  if (standing === 'working' || !watch.lineage.defersWedges) clearPause(window);
  clearStale(window);
  return undefined;
}

/** The last line says that the worker has stopped, but a pipeline that it then started may still be running. */
async function judgeFinished(watch: Watch, window: Window, hash: string): Verdict {
  const { task, last } = window;
  const { verdict } = await crewState(watch, task.id, task);
  if (verdict === 'working') return absorbWorking(watch, window, hash);
  if (verdict === 'run-done' && watch.lineage.defersWedges)
    return absorbDone(watch, window, hash, 'run-step done');
  if (!watch.lineage.doubtsIdleWorkers && wasSurfaced(watch, task.id, last))
    return absorbDone(watch, window, hash, 'already reported');
  return surface(window, hash, () => markSurfaced(watch, task.id, last));
}

async function judgeSilent(watch: Watch, window: Window, hash: string): Verdict {
  switch (await pauseClass(watch, window)) {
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

async function judgeStillSilent(watch: Watch, window: Window, hash: string): Verdict {
  if (window.isHeld) {
    if (isPauseFresh(watch, window) || (await pauseClass(watch, window)) !== 'working')
      return keepPauseCadence(watch, window, hash);
    clearPause(window);
  }
  const isAtRest = !watch.lineage.doubtsIdleWorkers && readTurn(watch, window.task).state === 'idle';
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
