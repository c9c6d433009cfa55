// Taking up an interrupted sweep, from its record and from what is there to be seen.
import { askGit, contains } from '../system/git.ts';
import { listPaths, whyUnclean } from '../system/git-status.ts';
import { randomToken } from '../system/system.ts';
import { settleCommit } from './commit.ts';
import { fetchCommit, traceFixes } from './fixes.ts';
import { settleImport } from './import.ts';
import { badTicket, redeemTicket, requireAsRouted } from './invocation.ts';
import { asPublished } from './publish.ts';
import { lookAgain, type PullRequestView, requireCaughtUp } from './pull-request.ts';
import type { SweepRecord } from './record.schema.ts';
import { expectedRemoteHead, findOpenAttempt, isUncertain } from './record.ts';
import { ABANDON } from './refusal.ts';
import { settleThreads } from './resolve.ts';
import { findOutsidePaths, requireOwnedEdits } from './scope.ts';
import { cannotGoOn, findSweep, type Sweep, type SweepPlace, type VerbResult } from './sweep.ts';

/** How the remote branch came to be where it is. */
type PushState = 'as-recorded' | 'pushed' | 'pushed-by-hand' | 'moved-on';

const MESSAGES: Record<PushState, string> = {
  'as-recorded': 'Resumed the sweep. Earlier guards are void.',
  pushed: 'Resumed the sweep. Its push had arrived, and was not repeated.',
  'pushed-by-hand': 'Resumed the sweep. The commits that were pushed by hand are taken as its publication.',
  'moved-on':
    'Resumed the sweep. The branch has moved since its push, so only fixes that are still there are claimed.',
};

/** Settles each open attempt by looking at what happened, and repeats none. It saves all of that or nothing. */
export async function resume(place: SweepPlace, token: string): Promise<VerbResult> {
  const sweep = findSweep(place);
  if (sweep === undefined) throw badTicket('this worktree has no open sweep');
  const { journal } = sweep;
  const ticket = redeemTicket(place, 'resume', token);
  const seen = await lookAgain(sweep);
  const pushState = await accountForRemote(sweep, seen);
  requireAsRouted(ticket, seen.authority);
  requireOwnedEdits(journal.state, seen.worktree);

  let record = await settleCommit(sweep, seen.worktree.head);
  record = settleImport(settlePush(record, pushState, seen));
  record = await settleThreads(place, record);
  if (pushState === 'moved-on' || pushState === 'pushed-by-hand')
    record = await followBranch(sweep, record, seen);
  const pendingScope = record.phase === 'recorded' ? await findPendingScope(sweep, seen) : null;
  const runId = randomToken(place, 16);
  journal.store({ ...record, pendingScope, epoch: record.epoch + 1, runId });
  place.admit(runId);

  if (pendingScope === null) return { message: MESSAGES[pushState] };
  const range = `${record.original.head}..${pendingScope.head}`;
  const listing = await askGit(place, ['rev-list', '--reverse', '--pretty=oneline', range, '--']);
  const diff = `git diff --no-renames ${record.original.head} ${pendingScope.head}`;
  return { message: MESSAGES[pushState], extra: { scopeReview: { commits: listing.split('\n'), diff } } };
}

function settlePush(record: SweepRecord, pushState: PushState, { authority }: PullRequestView): SweepRecord {
  const { attempts } = record;
  if (pushState === 'pushed-by-hand')
    return { ...record, phase: 'published', publicationHead: authority.head.oid };
  if (pushState === 'pushed') return { ...record, ...asPublished(record, authority.head.oid) };
  if (!isUncertain(attempts.push)) return record;
  const state = attempts.push.head === record.publicationHead ? 'applied' : 'blocked';
  return { ...record, attempts: { ...attempts, push: { ...attempts.push, state } } };
}

/** The branch is somewhere that we did not push it, so each claim of a fix is tested against what is there. */
async function followBranch(sweep: Sweep, record: SweepRecord, seen: PullRequestView): Promise<SweepRecord> {
  const movedTo = seen.authority.target.remoteOid;
  await fetchCommit(sweep, seen.destination, movedTo);
  const ledger = await traceFixes(sweep, record, movedTo);
  return { ...record, ledger, movedTo, ...(ledger && { phase: 'published', projection: null }) };
}

async function findPendingScope(sweep: Sweep, seen: PullRequestView): Promise<SweepRecord['pendingScope']> {
  const { head } = seen.worktree;
  if (head === null || whyUnclean(seen.worktree) !== undefined) return null;
  if (!(await contains(sweep, head, sweep.journal.state.original.head))) return null;
  const exactOutsidePaths = await findOutsidePaths(sweep, head);
  return exactOutsidePaths.length === 0 ? null : { head, exactOutsidePaths };
}

/** Refuses if the branch is anywhere else. `route` asks, and `resume` asks again under the lock. */
export async function accountForRemote(sweep: Sweep, seen: PullRequestView): Promise<PushState> {
  const pushState = await findPushState(sweep, seen);
  requireCaughtUp(seen.authority);
  return pushState;
}

async function findPushState(sweep: Sweep, seen: PullRequestView): Promise<PushState> {
  const record = sweep.journal.state;
  const { remoteOid } = seen.authority.target;
  const expected = expectedRemoteHead(record);
  if (remoteOid === expected) return 'as-recorded';
  if (record.publicationHead !== null) return 'moved-on';
  // Even a push that seemed to fail can have arrived late.
  if (record.phase === 'recorded' && remoteOid === record.attempts.push.head) return 'pushed';
  const objection = await objectToManualPush(sweep, seen);
  if (objection === undefined) return 'pushed-by-hand';
  const move = `the remote branch moved from ${expected} to ${remoteOid}`;
  throw cannotGoOn(sweep, 'remote-moved', `${move}, and ${objection}`, ABANDON);
}

async function objectToManualPush(sweep: Sweep, seen: PullRequestView): Promise<string | undefined> {
  const record = sweep.journal.state;
  const { remoteOid } = seen.authority.target;
  if (record.phase !== 'recorded') return 'the feedback was frozen before that';
  const attempt = findOpenAttempt(record);
  if (attempt !== undefined) return `the last ${attempt} is not settled`;
  const unclean = whyUnclean(seen.worktree);
  if (unclean !== undefined) return `the worktree is not clean: ${unclean}`;
  if (seen.worktree.head !== remoteOid) return 'HEAD is not that commit';
  if (!(await contains(sweep, remoteOid, record.original.head)))
    return 'that does not descend from the original head';
  const outside = await findOutsidePaths(sweep, remoteOid);
  return outside.length === 0 ? undefined : `that changes ${listPaths(outside)}, which the plan does not own`;
}
