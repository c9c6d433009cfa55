// After the push: `refresh` freezes the feedback again, and `finalize` ends the sweep if it is still so.
import { contains } from '../system/git.ts';
import { countOf } from '../system/text.ts';
import { owesChecks, passOwedChecks, requireImported } from './import.ts';
import { currentInvocation } from './invocation.ts';
import { confirmUnchanged, type PullRequestView } from './pull-request.ts';
import type { CheckList, SweepRecord } from './record.schema.ts';
import { freeze, hasNews, listOwedReplies, PUBLISHED_PHASES, takeIn } from './record.ts';
import { REFRESH, SweepRefusal } from './refusal.ts';
import { requireClean } from './scope.ts';
import { listUnsettled, memoryAfter } from './standing.ts';
import {
  completeImport,
  readFeedback,
  readMemory,
  readSettled,
  recordFor,
  type Sweep,
  type VerbResult,
} from './sweep.ts';

/** Freezes the feedback again, on the published head and the base as it now is. */
export async function refresh(sweep: Sweep): Promise<VerbResult> {
  const record = recordFor(sweep, 'refresh', ...PUBLISHED_PHASES);
  const { authority } = await confirmPublished(sweep);
  const snapshot = await readFeedback(sweep, authority);
  if ((await confirmPublished(sweep)).authority.base.oid !== authority.base.oid) {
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
  return { message: `Froze the feedback again, with ${countOf(owed, 'thread')} to answer.` };
}

/** The record with GitHub's feedback as it now is, provided that nothing has happened since `refresh`. */
export async function confirmFresh(sweep: Sweep, seen?: PullRequestView): Promise<SweepRecord> {
  const record = sweep.journal.state;
  const { authority } = seen ?? (await confirmPublished(sweep));
  if (authority.base.oid !== record.feedback.snapshot.pullRequest.base.oid)
    throw new SweepRefusal('base-moved', `${authority.base.ref} has moved since the last refresh`, {
      next: REFRESH,
    });
  const live = await readFeedback(sweep, authority);
  if (hasNews(record, live)) throw feedbackChanged();
  return takeIn(record, live);
}

export function feedbackChanged(): SweepRefusal {
  const message = 'the feedback has changed since the last refresh';
  return new SweepRefusal('feedback-changed', message, { next: REFRESH });
}

/** HEAD may be behind the branch, or rebased. Work on top of it may be part of a fix that nobody can see yet. */
export async function confirmPublished(sweep: Sweep): Promise<PullRequestView> {
  const seen = await confirmUnchanged(sweep);
  const [head, pushed] = [requireClean(seen.worktree), seen.authority.target.remoteOid];
  if (head === pushed || !(await contains(sweep, head, pushed))) return seen;
  const problem = `HEAD has commits that came after the publication, ${pushed}`;
  throw new SweepRefusal('head-moved', `${problem}; nothing was changed, push them or set them aside`);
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
    requireClean((await confirmPublished(sweep)).worktree, record.publicationHead);
    await passOwedChecks(sweep, checks);
    fresh = await confirmFresh(sweep);
  }

  const invocation = currentInvocation(sweep);
  const key = {
    route: 'sweep',
    entryHead: record.original.head,
    unsettled: record.unsettledAtStart,
  } as const;
  const others = invocation.state.completed.filter(
    ({ entryHead, unsettled }) => entryHead !== key.entryHead || unsettled !== key.unsettled,
  );
  const { settled, blocked } = memoryAfter(fresh);
  sweep.files.settled.write({ ...completeImport(readSettled(sweep)), items: settled });
  invocation.store({ completed: [...others, key], blocked });
  sweep.files.record.remove();
  const left = listUnsettled(fresh.feedback.snapshot, readMemory(sweep)).length;
  const forPerson = blocked.length > 0 ? ' What was blocked waits for a person.' : '';
  if (left === 0) return { message: `The sweep is complete.${forPerson}`, isAllSettled: true };
  return {
    message: `The sweep is complete, and more feedback is waiting (${countOf(left, 'item')}).${forPerson}`,
  };
}
