// The locks of a home. Their order is in custody/locks.ts.
import { join } from 'node:path';
import type { LockSpec } from '../custody/locks.ts';
import type { Home } from './home.ts';
import { taskPath } from './paths.ts';

const BRIEF_HOLD_MS = 10_000;

export function leaseCommandLock({ state }: Home): LockSpec {
  return { rank: 'lease-command', path: join(state, '.fm-lease-command.lock'), waitMs: 30_000 };
}

/** One pass at a time looks at the followed tasks, and one at a time synchronizes them. */
export function followLock({ state }: Home, stage: 'look' | 'sync'): LockSpec {
  return { rank: 'follow', path: join(state, `.follow-${stage}.lock`), waitMs: 0 };
}

/** Held by whoever is stopping, starting or recovering the task's worker. */
export function controlLock({ state }: Home, id: string): LockSpec {
  const busyMessage = `another lifecycle action is already running for task ${id}`;
  return { rank: 'control', path: join(state, `.control-${id}.lock`), waitMs: 0, busyMessage };
}

/** Keeps our own commands off a task whose control lock is lent to a host's relaunch. */
export function relaunchLock(home: Home, id: string): LockSpec {
  return { ...controlLock(home, id), rank: 'relaunch', path: join(home.state, `.relaunch-${id}.lock`) };
}

/** Spawns hold it only until their record is published, so one waits for another. */
export function taskSetLock({ state }: Home, id: string): LockSpec {
  const cause = 'a forced teardown is enumerating or removing its tasks';
  const busyMessage = `this home's task set is locked by another operation (${cause}); refusing to create task ${id} rather than racing it`;
  return { rank: 'task-set', path: join(state, '.task-set.lock'), waitMs: BRIEF_HOLD_MS, busyMessage };
}

export function spawnLock({ state }: Home, id: string): LockSpec {
  const busyMessage = `another spawn is already creating task ${id}`;
  return { rank: 'spawn', path: join(state, `.spawn-${id}.lock`), waitMs: 0, busyMessage };
}

export function custodyLock({ state }: Home, id: string, waitMs: number): LockSpec {
  return { rank: 'custody', path: join(state, `.custody-${id}.lock`), waitMs };
}

/** Held by whoever may type into the task's pane, so that a doorbell never meets a stop or a launch. */
export function doorbellLock({ state }: Home, id: string, waitMs: number): LockSpec {
  return { rank: 'doorbell', path: join(state, `.doorbell-${id}.lock`), waitMs };
}

export function metaLock({ state }: Home, id: string, waitMs = BRIEF_HOLD_MS): LockSpec {
  return { rank: 'meta', path: join(state, `.meta-${id}.lock`), waitMs };
}

/** FirstMate's evidence and PR writers edit the task record under these instead of the meta lock. */
export function evidenceLocks({ state }: Home, id: string): LockSpec[] {
  return (['validation-plan', 'pr-publication'] as const).map((rank) => ({
    rank,
    path: join(state, `.${id}.${rank}.lock`),
    waitMs: 35_000,
    staleMs: 30_000,
  }));
}

export function inboxSequenceLock(home: Home, id: string, waitMs: number): LockSpec {
  return { rank: 'inbox-sequence', path: taskPath(home, id, 'inbox', '.seq.lock'), waitMs };
}

export function busyLock(home: Pick<Home, 'state'>, id: string): LockSpec {
  return { rank: 'busy', path: `${taskPath(home, id, 'busy-state')}.lock`, waitMs: 8000, staleMs: 5000 };
}

export function wakeQueueLock({ state }: Home, override: string | undefined): LockSpec {
  return { rank: 'wake-queue', path: override || join(state, '.wake-queue.lock'), waitMs: 30_000 };
}

export function watcherDownLock({ state }: Home): LockSpec {
  return { rank: 'watcher-down', path: join(state, '.watcher-down.lock'), waitMs: 30_000 };
}

export function watcherLock({ state }: Home): LockSpec {
  return { rank: 'watcher', path: join(state, '.watch.lock'), waitMs: 0 };
}
