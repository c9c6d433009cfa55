// Where the remote branch stands for an open sweep. `route` asks, and `resume` asks again under the lock.
import { contains } from '../system/git.ts';
import { listPaths, whyUnclean } from '../system/git-status.ts';
import { requireCaughtUp, type Sighting } from './authority.ts';
import { blocked, type Desk } from './desk.ts';
import type { SweepRecord } from './record.schema.ts';
import { findOpenAttempt } from './record.ts';
import { findOutsidePaths } from './scope.ts';

export type Standing = 'as-recorded' | 'pushed' | 'pushed-by-hand';

/** Blocks if the branch is anywhere that the sweep cannot account for. */
export async function assessStanding(desk: Desk, record: SweepRecord, seen: Sighting): Promise<Standing> {
  const standing = await account(desk, record, seen);
  requireCaughtUp(seen.authority);
  return standing;
}

async function account(desk: Desk, record: SweepRecord, seen: Sighting): Promise<Standing> {
  const { remoteOid } = seen.authority.target;
  const expected = record.publicationHead ?? record.original.lease;
  if (remoteOid === expected) return 'as-recorded';
  // Even a push that seemed to fail can have arrived late.
  if (record.phase === 'recorded' && remoteOid === record.attempts.push.head) return 'pushed';
  const objection = await objectToManualPush(desk, record, seen);
  if (objection === undefined) return 'pushed-by-hand';
  throw blocked(
    desk,
    'remote-moved',
    `the remote branch moved from ${expected} to ${remoteOid}, and ${objection}`,
  );
}

async function objectToManualPush(
  desk: Desk,
  record: SweepRecord,
  seen: Sighting,
): Promise<string | undefined> {
  const { remoteOid } = seen.authority.target;
  if (record.phase !== 'recorded') return `a sweep in the phase ${record.phase} cannot take up a push`;
  const attempt = findOpenAttempt(record);
  if (attempt !== undefined) return `the last ${attempt} is not settled`;
  const unclean = whyUnclean(seen.worktree);
  if (unclean !== undefined) return `the worktree is not clean: ${unclean}`;
  if (seen.worktree.head !== remoteOid) return 'HEAD is not that commit';
  if (!(await contains(desk, remoteOid, record.original.head)))
    return 'that does not descend from the original head';
  const outside = await findOutsidePaths(desk, record, remoteOid);
  return outside.length === 0 ? undefined : `that changes ${listPaths(outside)}, which the plan does not own`;
}
