import { join } from 'node:path';
import type { HeldLock } from '../custody/locks.ts';
import { readHolder } from '../custody/owner-lock.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { watcherLock } from '../task/locks.ts';
import { publishDowntime } from '../task/wake-queue.ts';
import { type Marker, marker } from './marker.ts';
import { seconds, type Watch } from './watch.ts';

export function beacon(context: Context): Marker {
  return marker(context, '.last-watcher-beat');
}

/** Undefined if a live watcher has the home. */
export async function takeWatcherLock(watch: Watch): Promise<HeldLock | undefined> {
  const { disk, env, home, locks } = watch;
  const spec = watcherLock(home);
  // A dead watcher's lock is the only sign that nobody was watching, so record that before it goes.
  if (readHolder(watch, spec.path)?.alive === false) await publishDowntime(watch);
  const lock = await locks.tryAcquire(spec);
  if (lock === undefined) return undefined;
  // Guards compare the home as a string, so a final slash has to survive.
  const given = env.FM_HOME || home.directory;
  disk.append(join(spec.path, 'fm-home'), `${given}\n`);
  const script = watch.duties.scriptPath?.(watch) ?? watch.ownCommand('fm-watch').at(-1);
  disk.append(join(spec.path, 'watcher-path'), `${script}\n`);
  const pid = marker(watch, '.watch.lock/pid');
  return { ...lock, isOurs: () => lock.isOurs() && pid.number() === watch.processes.self };
}

/** The line that says who has the home. It is a refusal if that watcher has stopped beating. */
export function describeHolder(watch: Watch): string {
  const pid = readHolder(watch, watcherLock(watch.home).path)?.pid;
  if (pid === undefined) return 'watcher: already running';
  const grace = watch.settings.beaconGrace;
  const [beat, held] = [beacon(watch).age(), marker(watch, '.watch.lock').age()];
  if ((beat === Infinity ? held : beat) < grace) return `watcher: already running pid ${pid}`;
  const symptom =
    beat === Infinity
      ? 'no heartbeat exists'
      : `heartbeat is stale for ${seconds(beat)} (>${seconds(grace)})`;
  const message = `watcher: lock held by live pid ${pid} but ${symptom}; inspect or stop that watcher before re-arming.`;
  throw new Refusal('watcher-stuck', message);
}
