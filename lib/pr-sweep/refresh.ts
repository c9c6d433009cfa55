import { Refusal } from '../system/errors.ts';
import { confirm } from './authority.ts';
import { collectFeedback } from './collect.ts';
import { Detour, REFRESH, requirePhase, type Sweep } from './desk.ts';
import type { Result } from './perform.ts';
import { hasNews, listDebts, takeIn } from './projection.ts';
import type { Authority, SweepRecord } from './record.schema.ts';
import { freeze, PUBLISHED_PHASES } from './record.ts';
import { requireClean } from './scope.ts';

/** Freezes the feedback again, on the published head and the base as it now is. */
export async function refresh(sweep: Sweep): Promise<Result> {
  const record = sweep.journal.state;
  requirePhase(record, 'refresh', ...PUBLISHED_PHASES);
  const authority = await confirmPublished(sweep);
  const snapshot = await collectFeedback(sweep, authority);
  if ((await confirmPublished(sweep)).base.oid !== authority.base.oid) {
    const reason = `${authority.base.ref} moved while the feedback was being read; nothing was changed, try again`;
    throw new Refusal('base-moved', reason, 'later');
  }
  const generation = record.feedback.generation + 1;
  if (record.ledger === null) {
    sweep.journal.store({ authority, feedback: freeze(snapshot, generation) });
    return { message: 'Froze the feedback again. It has no plan yet.' };
  }
  const refreshed = sweep.journal.store(
    takeIn({ ...record, authority, phase: 'refreshed' }, snapshot, generation),
  );
  return {
    message: `Froze the feedback again. Threads to answer and resolve: ${listDebts(refreshed).length}.`,
  };
}

/** The record with GitHub's feedback as it now is, provided that nothing has happened since `refresh`. */
export async function confirmFresh(sweep: Sweep): Promise<SweepRecord> {
  const record = sweep.journal.state;
  const authority = await confirmPublished(sweep);
  if (authority.base.oid !== record.feedback.snapshot.pullRequest.base.oid)
    throw new Detour(
      'base-moved',
      `${authority.base.ref} has moved since the last refresh`,
      'refused',
      REFRESH,
    );
  const live = await collectFeedback(sweep, authority);
  if (hasNews(record, live)) throw feedbackChanged();
  return takeIn(record, live);
}

export function feedbackChanged(): Detour {
  return new Detour(
    'feedback-changed',
    'the feedback has changed since the last refresh',
    'refused',
    REFRESH,
  );
}

async function confirmPublished(sweep: Sweep): Promise<Authority> {
  const { worktree, authority } = await confirm(sweep);
  requireClean(worktree, sweep.journal.state.publicationHead);
  return authority;
}
