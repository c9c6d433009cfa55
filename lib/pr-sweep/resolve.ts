// Answering and resolving threads. What became of each write is read from its thread, straight after it or
// after a crash alike.

import type { Instant } from '../system/clock.ts';
import type { Refusal } from '../system/errors.ts';
import { type Mutation, mutateGitHub } from '../system/github.ts';
import { uninterrupted } from '../system/signals.ts';
import { countOf } from '../system/text.ts';
import { readThread, type ThreadState } from './collect.ts';
import type { SweepRecord, Thread, ThreadWrite } from './record.schema.ts';
import {
  gistOf,
  isOpenWrite,
  itemsOfThread,
  listItems,
  listOwedReplies,
  MAX_ITEMS,
  type OwedReply,
  project,
  takeIn,
  verifiedReplies,
} from './record.ts';
import { confirmFresh, confirmPublished, feedbackChanged } from './refresh.ts';
import { type NextStep, REFRESH, ROUTE, SweepRefusal } from './refusal.ts';
import { MAX_SWEEP_BYTES, recordFor, type Sweep, type SweepPlace, type VerbResult } from './sweep.ts';

const MUTATIONS = {
  reply: `mutation Reply($id:ID!,$body:String!){
    addPullRequestReviewThreadReply(input:{pullRequestReviewThreadId:$id,body:$body}){comment{id body state}}}`,
  resolve: 'mutation Resolve($id:ID!){resolveReviewThread(input:{threadId:$id}){thread{id isResolved}}}',
};

type Write = Pick<ThreadWrite, 'threadId' | 'step' | 'body'>;

/** Each mutation gives its own part of this. */
interface Payload {
  readonly comment?: { id: string; body: string; state: string } | null;
  readonly thread?: { isResolved: boolean } | null;
}

/** GitHub turned a write away for a reason that may concern only its thread. */
class ThreadRefusal extends SweepRefusal {}

const ONE_THREAD = ['github-forbidden', 'github-not-found', 'github-refused'];
// GitHub asks for a second between writes.
const WRITE_GAP_MS = 1000;
// More than a reply adds to the record beside its text and URLs: a comment, a review, their entries, two attempts.
const BYTES_PER_THREAD = 2048;

/** Answers each thread and then resolves it. With no IDs, it takes every eligible thread. */
export async function resolve(sweep: Sweep, threadIds: readonly string[]): Promise<VerbResult> {
  const { journal, clock } = sweep;
  recordFor(sweep, 'resolve', 'refreshed', 'resolving');
  const owed = choose(journal.state, threadIds);
  const answered = new Set(verifiedReplies(journal.state).map(({ threadId }) => threadId));
  requireRoom(journal.state, owed, answered);
  if (owed.length === 0) journal.store(project({ ...(await confirmFresh(sweep)), phase: 'resolved' }));

  // The last write of an earlier command may have been only a moment ago.
  let lastWrite = clock.mark();
  const refused = new Map<string, ThreadRefusal>();
  for (const due of owed) {
    await pause(sweep, lastWrite);
    try {
      await answer(sweep, due, answered.has(due.thread.id));
    } catch (error) {
      if (!(error instanceof ThreadRefusal)) throw error;
      refused.set(due.thread.id, error);
    }
    lastWrite = clock.mark();
  }
  const [first] = refused.values();
  if (first === undefined)
    return {
      message:
        owed.length > 0
          ? `Answered and resolved ${countOf(owed.length, 'thread')}.`
          : 'No thread needs an answer.',
    };
  const next: NextStep = {
    verb: 'block',
    args: [...refused.keys()].join(' '),
    when: 'if that cannot be put right',
  };
  const rest = owed.length > refused.size ? '; the other threads are done' : '';
  throw new SweepRefusal(first.code, `${first.message}${rest}`, { next });
}

async function answer(sweep: Sweep, due: OwedReply, isAnswered: boolean): Promise<void> {
  const seen = await confirmPublished(sweep);
  const fresh = await confirmFresh(sweep, seen);
  if (!isAnswered && seen.pull.drafts?.totalCount) throw pendingReview(fresh, 'would take in the replies');
  await resolveThread(sweep, isAnswered ? fresh : await reply(sweep, fresh, due), due);
}

function pendingReview({ authority }: SweepRecord, effect: string): Refusal {
  const problem = `gh's login has a pending review that ${effect}, where nobody else can read`;
  return new SweepRefusal('review-pending', `${problem}; submit or discard it at ${authority.url}/files`);
}

function choose(record: SweepRecord, threadIds: readonly string[]): OwedReply[] {
  const owed = listOwedReplies(record);
  const [eligible, wanted] = [new Set(owed.map(({ thread }) => thread.id)), new Set(threadIds)];
  const stranger = threadIds.find((id) => !eligible.has(id));
  if (stranger === undefined) return owed.filter(({ thread }) => wanted.size === 0 || wanted.has(thread.id));
  const rule = 'an open thread that is addressed or non-actionable and has no blocked comment';
  throw new SweepRefusal('not-eligible', `${stranger} is not ${rule}; nothing was sent`);
}

/** A reply that could not be recorded, or collected again, would leave the sweep with no way to end. */
function requireRoom(record: SweepRecord, owed: readonly OwedReply[], answered: ReadonlySet<string>): void {
  const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
  const replies = owed.filter(({ thread }) => !answered.has(thread.id));
  const growth = ({ reply }: OwedReply): number => 2 * sizeOf([reply, record.authority.url]);
  const bytes = owed.reduce((sum, due) => sum + growth(due) + BYTES_PER_THREAD, 0);
  const isTooMany = listItems(record.feedback.snapshot).length + 2 * replies.length > MAX_ITEMS;
  if (!isTooMany && sizeOf(record) + bytes <= MAX_SWEEP_BYTES) return;
  const limit = isTooMany ? `the feedback past ${MAX_ITEMS} items` : 'the record past 1 MiB';
  const next = { ...REFRESH, when: 'once a person has resolved some of the threads on GitHub' };
  throw new SweepRefusal('replies-too-large', `the replies would take ${limit}; nothing was sent`, { next });
}

async function reply(sweep: Sweep, record: SweepRecord, due: OwedReply): Promise<SweepRecord> {
  const { journal, clock } = sweep;
  const { thread, reply: body } = due;
  await uninterrupted(async () => {
    const sent = await send(sweep, record, { threadId: thread.id, step: 'reply', body });
    const comment = sent.payload?.comment;
    const why = sent.state === 'applied' ? 'GitHub named no comment' : sent.refusal.message;
    if (!comment) throw replyUnknown(update(sweep, { state: 'unknown' }), latest(sweep), why);
    // GitHub's own rendering of the text is what will be read back.
    update(sweep, {
      replyId: comment.id,
      body: comment.body,
      ...(comment.state === 'PENDING' && { inDraft: true }),
    });
    if (sent.state !== 'applied') throw inDoubt(sweep, why);
  });
  await pause(sweep, clock.mark());

  const live = await readThread(sweep, record.authority.host, thread.id);
  const settled = journal.store(settleAttempt(journal.state, latest(sweep), live));
  const expected = settled.feedback.snapshot.reviewThreads.find(({ id }) => id === thread.id);
  const isAsExpected =
    live && expected && gistOf(itemsOfThread({ ...expected, ...live })) === gistOf(itemsOfThread(expected));
  if (!isAsExpected || latest(sweep).state !== 'applied') throw feedbackChanged();
  return settled;
}

async function resolveThread(sweep: Sweep, record: SweepRecord, { thread }: OwedReply): Promise<void> {
  const sent = await send(sweep, record, { threadId: thread.id, step: 'resolve', body: null });
  if (sent.state !== 'applied') throw inDoubt(sweep, sent.refusal.message);
  if (!sent.payload.thread?.isResolved) throw inDoubt(sweep, 'GitHub did not say that it is resolved');
  sweep.journal.store(
    settleAttempt(sweep.journal.state, latest(sweep), { ...thread, isResolved: true, draftIds: [] }),
  );
}

function inDoubt(sweep: Sweep, why: string): SweepRefusal {
  const { step, threadId } = latest(sweep);
  update(sweep, { state: 'unknown' });
  const reason = `the ${step} in thread ${threadId} may or may not have taken effect, and resume will look: ${why}`;
  return new SweepRefusal('write-unknown', reason, { next: ROUTE });
}

/** Journals a write and sends it. One that GitHub turned away is thrown, and a later try takes its place. */
async function send(sweep: Sweep, record: SweepRecord, write: Write): Promise<Mutation<Payload>> {
  const { threadId, step, body } = write;
  const { attempts, feedback, authority } = record;
  const others = attempts.resolutions.filter(
    (each) => each.state !== 'blocked' || each.threadId !== threadId,
  );
  const attempt: ThreadWrite = {
    generation: feedback.generation,
    ...write,
    replyId: null,
    state: 'attempting',
    beforeFingerprint: feedback.fingerprint,
    afterFingerprint: null,
  };
  const resolutions = [...others, attempt];
  sweep.journal.store({ ...record, phase: 'resolving', attempts: { ...attempts, resolutions } });
  const variables = { id: threadId, ...(body && { body }) };
  const request = { host: authority.host, query: MUTATIONS[step], variables };
  // In a group of its own, a signal that is meant for us does not cut the write short.
  const sent = await mutateGitHub<Payload>(sweep, request, (group) => sweep.onGroup?.(group));
  if (sent.state !== 'blocked') return sent;
  update(sweep, { state: 'blocked' });
  const { code, message } = sent.refusal;
  if (!ONE_THREAD.includes(code)) throw sent.refusal;
  throw new ThreadRefusal(
    code,
    `GitHub did not let us ${step === 'reply' ? 'reply to' : step} ${threadId}: ${message}`,
  );
}

function latest({ journal }: Sweep): ThreadWrite {
  const attempt = journal.state.attempts.resolutions.at(-1);
  if (attempt === undefined) throw new Error('no write has been journaled');
  return attempt;
}

function update(sweep: Sweep, change: Partial<ThreadWrite>): SweepRecord {
  return sweep.journal.store(amend(sweep.journal.state, latest(sweep), change));
}

function pause({ clock }: Sweep, lastWrite: Instant): Promise<void> {
  // Timers and the clock both round to the millisecond.
  return clock.sleep(Math.max(0, WRITE_GAP_MS + 2 - clock.since(lastWrite)));
}

export async function settleThreads(place: SweepPlace, stored: SweepRecord): Promise<SweepRecord> {
  let record = stored;
  for (const attempt of stored.attempts.resolutions.filter(isOpenWrite))
    record = settleAttempt(record, attempt, await readThread(place, record.authority.host, attempt.threadId));
  return record;
}

/** A reply is known by the ID that GitHub gave it and by nothing else: anyone can post the same words. */
function settleAttempt(
  record: SweepRecord,
  attempt: ThreadWrite,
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
  if (live?.draftIds.some((id) => id === attempt.replyId)) throw pendingReview(record, 'took in our reply');
  // It was discarded with the draft, so nobody has ever seen it.
  if (attempt.inDraft && !live?.comments.some(({ id }) => id === attempt.replyId))
    return amend(record, attempt, { state: 'blocked' });
  if (live && !live.isResolved) throw replyUnknown(record, attempt);
  const setAside = amend(record, attempt, { state: 'unknown', setAside: true });
  return { ...setAside, phase: 'published', projection: null };
}

function amend(record: SweepRecord, attempt: ThreadWrite, change: Partial<ThreadWrite>): SweepRecord {
  const resolutions = record.attempts.resolutions.map((each) =>
    each === attempt ? { ...each, ...change } : each,
  );
  return { ...record, attempts: { ...record.attempts, resolutions } };
}

function replyUnknown(
  { feedback, authority }: SweepRecord,
  { threadId, replyId }: ThreadWrite,
  why?: string,
): Refusal {
  const url =
    feedback.snapshot.reviewThreads.find(({ id }) => id === threadId)?.comments[0]?.url ?? authority.url;
  const doubt =
    replyId === null ? 'may or may not have been posted' : `is not there as GitHub accepted it (${replyId})`;
  const remedy = `it will not be sent again, so a person must answer that thread if need be and resolve it: ${url}`;
  const message = `the reply to thread ${threadId} ${doubt}${why ? ` (${why})` : ''}; ${remedy}`;
  return new SweepRefusal('reply-unknown', message);
}

function applied(record: SweepRecord, attempt: ThreadWrite, update: (thread: Thread) => Thread): SweepRecord {
  const { snapshot } = record.feedback;
  const reviewThreads = snapshot.reviewThreads.map((thread) =>
    thread.id === attempt.threadId ? update(thread) : thread,
  );
  const next = takeIn(amend(record, attempt, { state: 'applied' }), { ...snapshot, reviewThreads });
  const stored = next.attempts.resolutions[record.attempts.resolutions.indexOf(attempt)] ?? attempt;
  return amend(next, stored, { afterFingerprint: next.feedback.fingerprint });
}
