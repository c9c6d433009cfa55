import { isDeepStrictEqual } from 'node:util';
import type { Instant } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { type Mutation, mutateGitHub } from '../system/github.ts';
import { readThread } from './collect.ts';
import { Detour, ROUTE, requirePhase, type Sweep } from './desk.ts';
import { MAX_RECORD_BYTES } from './files.ts';
import { listItems, MAX_ITEMS } from './items.ts';
import type { Result } from './perform.ts';
import { type Debt, listDebts, project, verifiedReplies } from './projection.ts';
import type { Resolution, SweepRecord } from './record.schema.ts';
import { confirmFresh, feedbackChanged } from './refresh.ts';
import { amend, replyUnknown, settleAttempt } from './thread-attempts.ts';

const MUTATIONS = {
  reply: `mutation Reply($id:ID!,$body:String!){
    addPullRequestReviewThreadReply(input:{pullRequestReviewThreadId:$id,body:$body}){comment{id body}}}`,
  resolve: 'mutation Resolve($id:ID!){resolveReviewThread(input:{threadId:$id}){thread{id isResolved}}}',
};

// GitHub asks for a second between writes.
const WRITE_GAP_MS = 1000;
// More than a reply adds to the record beside its text and URLs: a comment, a review, their entries, two attempts.
const BYTES_PER_THREAD = 2048;

/** Answers each thread and then resolves it. With no IDs, it takes every eligible thread. */
export async function resolve(sweep: Sweep, threadIds: readonly string[]): Promise<Result> {
  const { journal, clock } = sweep;
  requirePhase(journal.state, 'resolve', 'refreshed', 'resolving');
  const debts = choose(journal.state, threadIds);
  const answered = new Set(verifiedReplies(journal.state).map(({ threadId }) => threadId));
  requireRoom(journal.state, debts, answered);
  if (debts.length === 0) journal.store(project({ ...(await confirmFresh(sweep)), phase: 'resolved' }));

  // The last write of an earlier command may have been only a moment ago.
  let lastWrite = clock.mark();
  for (const debt of debts) {
    await pause(sweep, lastWrite);
    const fresh = await confirmFresh(sweep);
    await resolveThread(sweep, answered.has(debt.thread.id) ? fresh : await reply(sweep, fresh, debt), debt);
    lastWrite = clock.mark();
  }
  return { message: `Threads answered and resolved: ${debts.length}.` };
}

function choose(record: SweepRecord, threadIds: readonly string[]): Debt[] {
  const debts = listDebts(record);
  const [eligible, wanted] = [new Set(debts.map(({ thread }) => thread.id)), new Set(threadIds)];
  const stranger = threadIds.find((id) => !eligible.has(id));
  if (stranger === undefined) return debts.filter(({ thread }) => wanted.size === 0 || wanted.has(thread.id));
  const rule = 'an open thread that is addressed or non-actionable and has no blocked comment';
  throw new Refusal('not-eligible', `${stranger} is not ${rule}; nothing was sent`);
}

/** A reply that could not be recorded, or collected again, would leave the sweep with no way to end. */
function requireRoom(record: SweepRecord, debts: readonly Debt[], answered: ReadonlySet<string>): void {
  const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
  const replies = debts.filter(({ thread }) => !answered.has(thread.id));
  const bytes = debts.reduce(
    (sum, debt) => sum + 2 * sizeOf([debt.reply, record.authority.url]) + BYTES_PER_THREAD,
    0,
  );
  const isTooMany = listItems(record.feedback.snapshot).length + 2 * replies.length > MAX_ITEMS;
  if (!isTooMany && sizeOf(record) + bytes <= MAX_RECORD_BYTES) return;
  const limit = isTooMany ? `the feedback past ${MAX_ITEMS} items` : 'the record past 1 MiB';
  const next = { run: 'refresh', when: 'once a person has resolved some of the threads on GitHub' };
  throw new Detour('replies-too-large', `the replies would take ${limit}; nothing was sent`, 'refused', next);
}

async function reply(sweep: Sweep, record: SweepRecord, { thread, reply: body }: Debt): Promise<SweepRecord> {
  const { journal, clock } = sweep;
  const sent = await send<{ comment: { id: string; body: string } | null }>(
    sweep,
    record,
    'reply',
    thread.id,
    body,
  );
  const answeredAt = clock.mark();
  const comment = sent.payload?.comment;
  if (!comment) throw replyUnknown(update(sweep, { state: 'unknown' }), latest(sweep));
  // GitHub's own rendering of the text is what will be read back.
  update(sweep, { replyId: comment.id, body: comment.body });
  if (sent.state !== 'applied') throw inDoubt(sweep, sent.refusal.message);
  await pause(sweep, answeredAt);

  const live = await readThread(sweep, record.authority.host, thread.id);
  const settled = journal.store(settleAttempt(journal.state, latest(sweep), live));
  const expected = settled.feedback.snapshot.reviewThreads.find(({ id }) => id === thread.id);
  if (!isDeepStrictEqual(live, { isResolved: false, comments: expected?.comments })) throw feedbackChanged();
  return settled;
}

async function resolveThread(sweep: Sweep, record: SweepRecord, { thread }: Debt): Promise<void> {
  const sent = await send<{ thread: { isResolved: boolean } | null }>(
    sweep,
    record,
    'resolve',
    thread.id,
    null,
  );
  if (sent.state !== 'applied') throw inDoubt(sweep, sent.refusal.message);
  if (!sent.payload.thread?.isResolved) throw inDoubt(sweep, 'GitHub did not say that it is resolved');
  sweep.journal.store(settleAttempt(sweep.journal.state, latest(sweep), { ...thread, isResolved: true }));
}

function inDoubt(sweep: Sweep, why: string): Detour {
  const { step, threadId } = latest(sweep);
  update(sweep, { state: 'unknown' });
  const reason = `the ${step} in thread ${threadId} may or may not have taken effect, and resume will look: ${why}`;
  return new Detour('write-unknown', reason, 'person', ROUTE);
}

/** Journals a write and sends it. One that GitHub turned away is thrown, and a later try takes its place. */
async function send<T>(
  sweep: Sweep,
  record: SweepRecord,
  step: Resolution['step'],
  threadId: string,
  body: string | null,
): Promise<Mutation<T>> {
  const { attempts, feedback, authority } = record;
  const others = attempts.resolutions.filter(
    (each) => each.state !== 'blocked' || each.threadId !== threadId,
  );
  const attempt: Resolution = {
    generation: feedback.generation,
    threadId,
    step,
    body,
    replyId: null,
    state: 'attempting',
    beforeFingerprint: feedback.fingerprint,
    afterFingerprint: null,
  };
  sweep.journal.store({
    ...record,
    phase: 'resolving',
    attempts: { ...attempts, resolutions: [...others, attempt] },
  });
  const request = {
    host: authority.host,
    query: MUTATIONS[step],
    variables: { id: threadId, ...(body && { body }) },
  };
  const sent = await mutateGitHub<T>(sweep, request, sweep.onGroup);
  if (sent.state !== 'blocked') return sent;
  update(sweep, { state: 'blocked' });
  throw sent.refusal;
}

function latest({ journal }: Sweep): Resolution {
  const attempt = journal.state.attempts.resolutions.at(-1);
  if (attempt === undefined) throw new Error('no write has been journaled');
  return attempt;
}

function update(sweep: Sweep, change: Partial<Resolution>): SweepRecord {
  return sweep.journal.store(amend(sweep.journal.state, latest(sweep), change));
}

function pause({ clock }: Sweep, lastWrite: Instant): Promise<void> {
  // Timers and the clock both round to the millisecond.
  return clock.sleep(Math.max(0, WRITE_GAP_MS + 2 - clock.since(lastWrite)));
}
