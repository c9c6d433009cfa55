// After the push: `refresh` freezes the feedback again, and `finalize` ends the sweep if it is still so.
import { collectFeedback } from './collect.ts';
import { owesChecks, passOwedChecks, requireImported } from './import.ts';
import { currentInvocation } from './invocation.ts';
import { confirmUnchanged } from './pull-request.ts';
import type { CheckList, PullRequestLink, SweepRecord } from './record.schema.ts';
import { freeze, hasNews, idsOfBlocked, listOwedReplies, PUBLISHED_PHASES, takeIn } from './record.ts';
import { REFRESH, SweepRefusal } from './refusal.ts';
import { requireClean } from './scope.ts';
import { markSettled, recordFor, type Sweep, type VerbResult } from './sweep.ts';

/** Freezes the feedback again, on the published head and the base as it now is. */
export async function refresh(sweep: Sweep): Promise<VerbResult> {
  const record = recordFor(sweep, 'refresh', ...PUBLISHED_PHASES);
  const authority = await confirmPublished(sweep);
  const snapshot = await collectFeedback(sweep, authority);
  if ((await confirmPublished(sweep)).base.oid !== authority.base.oid) {
    const reason = `${authority.base.ref} moved while the feedback was being read; nothing was changed, try again`;
    throw new SweepRefusal('base-moved', reason, { kind: 'later' });
  }
  const generation = record.feedback.generation + 1;
  if (record.ledger === null) {
    sweep.journal.store({ authority, feedback: freeze(snapshot, generation) });
    return { message: 'Froze the feedback again. It has no plan yet.' };
  }
  sweep.journal.store(takeIn({ ...record, authority, phase: 'refreshed' }, snapshot, generation));
  const owed = listOwedReplies(sweep.journal.state).length;
  return { message: `Froze the feedback again. Threads to answer and resolve: ${owed}.` };
}

/** The record with GitHub's feedback as it now is, provided that nothing has happened since `refresh`. */
export async function confirmFresh(sweep: Sweep): Promise<SweepRecord> {
  const record = sweep.journal.state;
  const authority = await confirmPublished(sweep);
  if (authority.base.oid !== record.feedback.snapshot.pullRequest.base.oid)
    throw new SweepRefusal('base-moved', `${authority.base.ref} has moved since the last refresh`, {
      next: REFRESH,
    });
  const live = await collectFeedback(sweep, authority);
  if (hasNews(record, live)) throw feedbackChanged();
  return takeIn(record, live);
}

export function feedbackChanged(): SweepRefusal {
  const message = 'the feedback has changed since the last refresh';
  return new SweepRefusal('feedback-changed', message, { next: REFRESH });
}

async function confirmPublished(sweep: Sweep): Promise<PullRequestLink> {
  const { worktree, authority } = await confirmUnchanged(sweep);
  requireClean(worktree, sweep.journal.state.publicationHead);
  return authority;
}

/** Ends the sweep. The record goes last, so that a crash on the way leaves a sweep that can end again. */
export async function finalize(sweep: Sweep, checks: CheckList): Promise<VerbResult> {
  const record = recordFor(sweep, 'finalize', 'refreshed', 'resolved');
  if (checks.length > 0) requireImported(record);
  const owed = listOwedReplies(record).length;
  if (owed > 0) {
    const message = `some threads (${owed}) are still to be resolved; nothing was changed`;
    throw new SweepRefusal('threads-owed', message);
  }
  let fresh = await confirmFresh(sweep);
  if (owesChecks(record)) {
    await passOwedChecks(sweep, checks);
    fresh = await confirmFresh(sweep);
  }

  const invocation = currentInvocation(sweep);
  const entryHead = record.original.head;
  const others = invocation.state.completed.filter((key) => key.entryHead !== entryHead);
  markSettled(sweep, fresh);
  invocation.store({ completed: [...others, { route: 'sweep', entryHead }] });
  sweep.files.record.remove();
  return { message: `The sweep is complete. Items left for the next: ${idsOfBlocked(fresh).size}.` };
}
