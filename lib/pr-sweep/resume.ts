import { contains } from '../system/git.ts';
import { whyUnclean } from '../system/git-status.ts';
import { randomToken } from '../system/system.ts';
import { lookAgain, type Sighting } from './authority.ts';
import { settleCommit } from './commit.ts';
import { type Desk, openJournal } from './desk.ts';
import { currentInvocation } from './invocation.ts';
import type { Result } from './perform.ts';
import { project } from './projection.ts';
import { asPublished } from './publish.ts';
import type { SweepRecord } from './record.schema.ts';
import { isUncertain } from './record.ts';
import { findOutsidePaths, listCommits, requireOwnedEdits } from './scope.ts';
import { assessStanding, type Standing } from './standing.ts';
import { settleThreads } from './thread-attempts.ts';
import { badTicket, redeemTicket, requireAsRouted } from './ticket.ts';

const MESSAGES: Record<Standing, string> = {
  'as-recorded': 'Resumed the sweep. Earlier guards are void.',
  pushed: 'Resumed the sweep. Its push had arrived, and was not repeated.',
  'pushed-by-hand': 'Resumed the sweep. The commits that were pushed by hand are taken as its publication.',
};

/** Settles each open attempt by looking at what happened, and repeats none. It saves all of that or nothing. */
export async function resume(desk: Desk, token: string): Promise<Result> {
  const journal = openJournal(desk);
  if (journal === undefined) throw badTicket('this worktree has no open sweep');
  const ticket = redeemTicket(currentInvocation(desk), 'resume', token);
  const seen = await lookAgain(desk, journal.state);
  const standing = await assessStanding(desk, journal.state, seen);
  requireAsRouted(ticket, seen.authority);
  requireOwnedEdits(journal.state, seen.worktree);

  let record = await settleCommit(desk, journal.state, seen.worktree.head);
  record = upgrade(settlePush(record, standing, seen));
  record = await settleThreads(desk, record);
  const pendingScope = await findPendingScope(desk, record, seen);
  const { runId } = journal.store({
    ...record,
    pendingScope,
    epoch: record.epoch + 1,
    runId: randomToken(desk, 16),
  });
  desk.admit(runId);

  if (pendingScope === null) return { message: MESSAGES[standing] };
  const commits = await listCommits(desk, record, pendingScope.head);
  const diff = `git diff --no-renames ${record.original.head} ${pendingScope.head}`;
  return { message: MESSAGES[standing], extra: { scopeReview: { commits, diff } } };
}

function settlePush(record: SweepRecord, standing: Standing, { authority }: Sighting): SweepRecord {
  const { attempts } = record;
  if (standing === 'pushed-by-hand')
    return { ...record, phase: 'published', publicationHead: authority.head.oid };
  if (standing === 'pushed') return { ...record, ...asPublished(record, authority.head.oid) };
  if (!isUncertain(attempts.push)) return record;
  const state = attempts.push.head === record.publicationHead ? 'applied' : 'blocked';
  return { ...record, attempts: { ...attempts, push: { ...attempts.push, state } } };
}

/** An older record that has been published keeps its version, because it still owes its checks. */
function upgrade(record: SweepRecord): SweepRecord {
  if (record.version === 3) return record;
  if (record.publicationHead === null)
    return { ...record, version: 3, workflow: 'fm-pr-sweep', validation: null };
  // pi-pr may have expected fewer threads to be resolved than we do.
  return record.projection === null ? record : project(record);
}

async function findPendingScope(
  desk: Desk,
  record: SweepRecord,
  { worktree }: Sighting,
): Promise<SweepRecord['pendingScope']> {
  const { head } = worktree;
  if (record.phase !== 'recorded' || head === null || whyUnclean(worktree) !== undefined) return null;
  if (!(await contains(desk, head, record.original.head))) return null;
  const exactOutsidePaths = await findOutsidePaths(desk, record, head);
  return exactOutsidePaths.length === 0 ? null : { head, exactOutsidePaths };
}
