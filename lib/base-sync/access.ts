// The way in for every verb that writes: the task's custody, the worktree's lock, then the run's lease.

import { ownerIn, type Workplace, withWorkplace } from '../branch/workplace.ts';
import { Locks } from '../custody/locks.ts';
import { Refusal } from '../system/errors.ts';
import { requireDriverGone } from './driver.ts';
import { Ledger } from './ledger.ts';
import { asOutage } from './outage.ts';
import type { Access, Pass } from './pass.ts';
import type { Run } from './run.schema.ts';
import { readSettings } from './settings.ts';
import { readLatestRun, runPath } from './store.ts';

const LOCK_WAIT_MS = 5000;

/** `latest` is read under the lock, and nothing that its last pass started is still running. */
export async function withAccess<T>(
  given: Workplace,
  verb: string,
  work: (access: Access, latest: Run | undefined) => Promise<T>,
): Promise<T> {
  const place = recallOwner(given);
  const settings = await readSettings(place);
  const request = { purpose: `fm-base-sync ${verb}`, waitMs: LOCK_WAIT_MS };
  try {
    return await withWorkplace(place, request, async (track) => {
      const latest = readLatestRun(place);
      if (latest) await requireDriverGone(place, latest);
      return work({ place, settings, track }, latest);
    });
  } catch (error) {
    throw asOutage(error) ?? error;
  }
}

export function withLease<T>(access: Access, id: string, work: (pass: Pass) => Promise<T>): Promise<T> {
  const { place } = access;
  const lease = { rank: 'run', path: runPath(place.repository, id, 'lease'), waitMs: LOCK_WAIT_MS } as const;
  return place.locks.with(lease, () => work({ ...access, ledger: Ledger.resume(place, id) }));
}

/** Where a run's task lives, so that a later pass without FM_HOME still takes its custody. */
export function ownership({ owner }: Workplace): Pick<Run, 'task' | 'home'> {
  if (owner === undefined) return { task: null, home: null };
  const { home } = owner.context;
  return { task: owner.task.id, home: { ...home, checkout: home.checkout ?? null } };
}

/** A run that had no task is not transferred by getting one: that would be a way to a fresh budget. */
export function isTransferred({ owner }: Workplace, { task }: Run): boolean {
  return task !== null && task !== owner?.task.id;
}

export function requireSameOwner(place: Workplace, run: Run): void {
  if (!isTransferred(place, run)) return;
  const now = place.owner ? `now belongs to task ${place.owner.task.id}` : 'no longer belongs to it';
  throw new Refusal(
    'other-task',
    `run ${run.id} is for task ${run.task}, but ${run.worktree} ${now}; nothing was changed, \`fm-base-sync run --new\` replaces the run`,
  );
}

function recallOwner(place: Workplace): Workplace {
  const home = place.owner ? undefined : readLatestRun(place)?.home;
  if (!home) return place;
  const context = {
    ...place,
    home: { ...home, checkout: home.checkout ?? undefined },
    locks: new Locks(place),
  };
  return { ...place, locks: context.locks, owner: ownerIn(context, place.repository) };
}
