// A secondmate is a supervisor of its own, so an idle pane is healthy. What counts is its watcher's beacon.
import { join } from 'node:path';
import { askRemoteBeaconAge, findDormancy } from '../../firstmate/remotes.ts';
import { metaValue } from '../../task/meta.ts';
import { numberSetting } from '../../task/settings.ts';
import { logTriage } from '../logs.ts';
import { Marker } from '../marker.ts';
import { isPaused } from '../status.ts';
import { type Finding, seconds, staleFinding, type Watch } from '../watch.ts';
import { clearAll, type Window } from './markers.ts';
import { holdAsPaused, isPauseFresh, keepPauseCadence, NOT_A_WEDGE, pauseClass } from './pause.ts';
import { hashScreen } from './screens.ts';
import { judgeScreen } from './stale.ts';

export async function judgeSecondmate(watch: Watch, window: Window): Promise<Finding | undefined> {
  const hash = hashScreen(`secondmate watcher beacon missing or stale: ${window.target}`);
  if (!watch.lineage.watchesSecondmates) {
    const isWaiting =
      isPaused(watch, window.last) &&
      (isPauseFresh(watch, window) || (await pauseClass(watch, window)) === 'paused');
    if (isWaiting) return keepPauseCadence(watch, window, hash);
    if (window.paused.exists()) clearAll(window);
    return undefined;
  }
  const isRemote = metaValue(window.task.meta, 'remote_host') !== '';
  const dormancy = isRemote ? await findDormancy(watch, window.task.id) : undefined;
  if (dormancy)
    return keepDormantCadence(watch, window, dormancy.lifecycle, new Marker(watch, dormancy.record).age());
  if (!window.isHeld) {
    if (window.paused.exists()) clearAll(window);
    const age = isRemote ? await remoteBeaconAge(watch, window) : localBeaconAge(watch, window);
    if (age === undefined) return undefined;
    if (age < watch.settings.staleEscalate) {
      clearAll(window);
      return undefined;
    }
  }
  return judgeScreen(watch, window, hash, false);
}

function localBeaconAge(watch: Watch, { task }: Window): number {
  const home = metaValue(task.meta, 'home');
  return home ? new Marker(watch, join(home, 'state', '.last-watcher-beat')).age() : Infinity;
}

/** One slow round trip is no evidence: undefined until several in a row have failed. */
async function remoteBeaconAge(
  watch: Watch,
  { task, target, inconclusive }: Window,
): Promise<number | undefined> {
  const age = await askRemoteBeaconAge(watch, task.id);
  if (age !== undefined) {
    inconclusive.remove();
    return age;
  }
  const limit = numberSetting(watch.env, 'FM_REMOTE_INCONCLUSIVE_MAX', 0) || 3;
  const count = Math.min((inconclusive.number() ?? 0) + 1, limit);
  inconclusive.update(`${count}\n`);
  if (count === limit) return Infinity;
  logTriage(watch, `absorbed inconclusive remote beacon probe (${count}/${limit}): ${target}`);
  return undefined;
}

function keepDormantCadence(
  watch: Watch,
  window: Window,
  lifecycle: string,
  age: number,
): Finding | undefined {
  const { task, target, pauseResurfaced } = window;
  holdAsPaused(window, hashScreen(`compute dormant: ${task.id}:${lifecycle}`));
  if (age === Infinity || Math.min(age, pauseResurfaced.age()) < watch.settings.pauseResurface)
    return undefined;
  const detail = `compute lifecycle=${lifecycle} dormant ${seconds(age)}, ${NOT_A_WEDGE}; confirm scale-to-zero should continue`;
  return staleFinding(task.id, target, detail, () => pauseResurfaced.stamp());
}
