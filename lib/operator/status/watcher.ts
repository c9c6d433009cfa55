import { readUnattendedGrant } from '../../claims/authority.ts';
import { readHolder } from '../../custody/owner-lock.ts';
import type { Context } from '../../task/home.ts';
import { beacon, watcherLock } from '../../watch/lock.ts';
import { readWatchSettings } from '../../watch/settings.ts';
import { formatAge } from '../format.ts';
import type { Watcher } from './fleet.schema.ts';

// Cron starts a pass each minute.
const SCHEDULE_GAP_MS = 150_000;

export function readWatcher(context: Context): Watcher {
  const holder = readHolder(context, watcherLock(context.home).path);
  const ageMs = beacon(context).age();
  const last_pass_seconds = ageMs === Infinity ? null : Math.floor(ageMs / 1000);
  const start = context.host.upkeep?.startWatcher ?? 'fm-watch --follow';
  if (holder?.alive) {
    const isStuck = last_pass_seconds !== null && ageMs >= readWatchSettings(context).beaconGrace;
    return { state: isStuck ? 'stuck' : 'running', pid: holder.pid ?? null, last_pass_seconds, start };
  }
  const isScheduled = !holder && ageMs < SCHEDULE_GAP_MS && readUnattendedGrant(context) !== undefined;
  return { state: isScheduled ? 'scheduled' : 'absent', pid: null, last_pass_seconds, start };
}

export function isWatching({ state }: Watcher): boolean {
  return state === 'running' || state === 'scheduled';
}

export function describeWatcher({ state, pid, last_pass_seconds: age }: Watcher): string {
  switch (state) {
    case 'running':
      return `the watcher is running (pid ${pid})`;
    case 'scheduled':
      return `no watcher is running now; the last pass was ${formatAge(age ?? 0)} ago`;
    case 'stuck':
      return `the watcher (pid ${pid}) has made no pass for ${formatAge(age ?? 0)}`;
    case 'absent':
      return 'no watcher is running, so nothing is rung again or recovered';
  }
}

/** Undefined while the home is being watched. */
export function watcherRemedy(watcher: Watcher): string | undefined {
  if (isWatching(watcher)) return undefined;
  return watcher.state === 'stuck' ? `end pid ${watcher.pid}, then: ${watcher.start}` : watcher.start;
}
