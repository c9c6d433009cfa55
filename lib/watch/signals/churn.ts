// For harnesses that never report busy: a screen that is still changing puts off a bare turn end, for a while.
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { isSwitchedOn } from '../marker.ts';
import { windowMarkers } from '../panes/markers.ts';
import { hashScreen, readScreens } from '../panes/screens.ts';
import type { Watch } from '../watch.ts';

export async function isStillChurning(watch: Watch, tasks: readonly Task[]): Promise<boolean> {
  if (!watch.lineage.batchesEchoes || !isSwitchedOn(watch, 'turnend-churn-absorb')) return false;
  const limit = durationSetting(
    watch.env,
    'FM_TURNEND_CHURN_ABSORB_SECS',
    watch.env.FM_TURNEND_CHURN_ABSORB_SECS ? 0 : 900,
  );
  if (limit === 0 || tasks.some(({ kind }) => kind === 'secondmate')) return false;
  const screens = await readScreens(watch, tasks).catch(() => undefined);
  const windows = tasks.map((task) => ({
    ...windowMarkers(watch, task),
    screen: screens?.get(task.id)?.screen,
  }));
  if (!windows.every(({ screen, hash }) => screen && hash.exists() && hash.text() !== hashScreen(screen)))
    return false;
  const spent = windows.filter(
    ({ churnSince }) => churnSince.exists() && (churnSince.stampAge() ?? limit) >= limit,
  );
  for (const { churnSince } of spent) churnSince.remove();
  if (spent.length > 0) return false;
  for (const { churnSince, stale, escalations } of windows) {
    if (!churnSince.exists()) churnSince.stamp();
    stale.remove();
    escalations.remove();
  }
  return true;
}
