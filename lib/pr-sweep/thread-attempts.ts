// What became of a reply or a resolution is read from its thread, straight after it or after a crash alike.
import { Refusal } from '../system/errors.ts';
import { readThread, type ThreadState } from './collect.ts';
import type { Desk } from './desk.ts';
import type { Thread } from './feedback.schema.ts';
import { takeIn } from './projection.ts';
import type { Resolution, SweepRecord } from './record.schema.ts';
import { isOpenResolution } from './record.ts';

export async function settleThreads(desk: Desk, stored: SweepRecord): Promise<SweepRecord> {
  let record = stored;
  for (const attempt of stored.attempts.resolutions.filter(isOpenResolution))
    record = settleAttempt(record, attempt, await readThread(desk, record.authority.host, attempt.threadId));
  return record;
}

/** A reply is known by the ID that GitHub gave it and by nothing else: anyone can post the same words. */
export function settleAttempt(
  record: SweepRecord,
  attempt: Resolution,
  live: ThreadState | undefined,
): SweepRecord {
  if (attempt.step === 'resolve') {
    if (live?.isResolved) return applied(record, attempt, (thread) => ({ ...thread, isResolved: true }));
    return amend(record, attempt, { state: 'blocked' });
  }
  const reply = live?.comments.find(({ id, body }) => id === attempt.replyId && body === attempt.body);
  if (reply)
    return applied(record, attempt, (thread) => ({
      ...thread,
      comments: [...thread.comments.filter(({ id }) => id !== reply.id), reply],
    }));
  if (live && !live.isResolved) throw replyUnknown(record, attempt);
  return {
    ...amend(record, attempt, { state: 'unknown', setAside: true }),
    phase: 'published',
    projection: null,
  };
}

export function amend(record: SweepRecord, attempt: Resolution, change: Partial<Resolution>): SweepRecord {
  const resolutions = record.attempts.resolutions.map((each) =>
    each === attempt ? { ...each, ...change } : each,
  );
  return { ...record, attempts: { ...record.attempts, resolutions } };
}

export function replyUnknown(
  { feedback, authority }: SweepRecord,
  { threadId, replyId }: Resolution,
): Refusal {
  const url =
    feedback.snapshot.reviewThreads.find(({ id }) => id === threadId)?.comments[0]?.url ?? authority.url;
  const doubt =
    replyId === null ? 'may or may not have been posted' : `is not there as GitHub accepted it (${replyId})`;
  const remedy = `it will not be sent again, so a person must answer that thread if need be and resolve it: ${url}`;
  return new Refusal('reply-unknown', `the reply to thread ${threadId} ${doubt}; ${remedy}`, 'person');
}

function applied(record: SweepRecord, attempt: Resolution, update: (thread: Thread) => Thread): SweepRecord {
  const { snapshot } = record.feedback;
  const reviewThreads = snapshot.reviewThreads.map((thread) =>
    thread.id === attempt.threadId ? update(thread) : thread,
  );
  const next = takeIn(amend(record, attempt, { state: 'applied' }), { ...snapshot, reviewThreads });
  const stored = next.attempts.resolutions[record.attempts.resolutions.indexOf(attempt)] ?? attempt;
  return amend(next, stored, { afterFingerprint: next.feedback.fingerprint });
}
