import { worktreeId } from '../custody/repository.ts';
import { randomToken } from '../system/system.ts';
import { lookAt, lookLocally } from './authority.ts';
import { collectFeedback } from './collect.ts';
import { type Desk, openJournal } from './desk.ts';
import type { Snapshot } from './feedback.schema.ts';
import type { Ticket } from './invocation.schema.ts';
import { currentInvocation } from './invocation.ts';
import { listItems } from './items.ts';
import type { Result } from './perform.ts';
import type { Authority, SweepRecord } from './record.schema.ts';
import { freeze } from './record.ts';
import { addressOf } from './route.ts';
import { requireClean } from './scope.ts';
import { badTicket, redeemTicket, requireAsRouted } from './ticket.ts';

/** Freezes the feedback at a clean HEAD that is also the pull request's head and the remote's. */
export async function start(desk: Desk, token: string): Promise<Result> {
  if (openJournal(desk)) throw badTicket('this worktree already has an open sweep');
  const ticket = redeemTicket(currentInvocation(desk), 'start', token);
  const authority = await confirmStart(desk, ticket);
  const snapshot = await collectFeedback(desk, authority);
  await confirmStart(desk, ticket);
  const record = firstRecord(desk, authority, snapshot);
  desk.files.record.write(record);
  desk.admit(record.runId);
  return { message: `Started a sweep. Items frozen: ${listItems(snapshot).length}.` };
}

async function confirmStart(desk: Desk, ticket: Ticket): Promise<Authority> {
  const { authority, worktree } = await lookAt(
    desk,
    await lookLocally(desk),
    addressOf(ticket.pullRequestUrl),
  );
  requireAsRouted(ticket, authority);
  requireClean(worktree, authority.head.oid);
  return authority;
}

function firstRecord(desk: Desk, authority: Authority, snapshot: Snapshot): SweepRecord {
  return {
    version: 3,
    workflow: 'fm-pr-sweep',
    worktree: { id: worktreeId(desk.repository), root: desk.repository.topLevel },
    epoch: 1,
    runId: randomToken(desk, 16),
    phase: 'triage',
    authority,
    original: { head: authority.head.oid, lease: authority.target.remoteOid },
    feedback: freeze(snapshot, 1),
    ledger: null,
    ownedPaths: [],
    pendingScope: null,
    validation: null,
    publicationHead: null,
    projection: null,
    attempts: {
      commit: null,
      push: { state: 'none', head: null },
      resolutions: [],
      finalize: { state: 'none', checks: [] },
    },
  };
}
