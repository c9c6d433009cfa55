// What the feedback should look like when the sweep is done. Nothing here touches the world.

import type { Feedback, Item, Thread } from './feedback.schema.ts';
import type { ItemDecision, SweepRecord, ThreadWrite } from './record.schema.ts';
import { digestOf, fingerprintOf, freeze, listItems, nameItems } from './record.ts';

/** A thread that the sweep is to answer and resolve. */
export interface OwedReply {
  readonly thread: Thread;
  readonly reply: string;
}

export function idsOfBlocked({ ledger }: SweepRecord): Set<string> {
  return new Set(ledger?.filter(({ disposition }) => disposition === 'blocked').map(({ id }) => id));
}

/** Open, decided, and with no blocked comment. A thread that a person has taken over is left to them. */
export function listOwedReplies(record: SweepRecord): OwedReply[] {
  const { feedback, attempts, publicationHead } = record;
  const decisions = new Map(record.ledger?.map((decision) => [decision.id, decision]));
  const held = idsOfBlocked(record);
  for (const { threadId, setAside } of attempts.resolutions) if (setAside) held.add(threadId);
  return feedback.snapshot.reviewThreads.flatMap((thread) => {
    const decision = decisions.get(thread.id);
    const reply =
      decision?.disposition === 'addressed' ? (decision.commit ?? publicationHead) : decision?.note.trim();
    const isHeld = [thread, ...thread.comments].some(({ id }) => held.has(id));
    return reply && !thread.isResolved && !isHeld ? [{ thread, reply }] : [];
  });
}

/** The record with the projection that follows from it. */
export function project(record: SweepRecord): SweepRecord {
  const { generation, contentFingerprint, snapshot } = record.feedback;
  const owed = new Set(listOwedReplies(record).map(({ thread }) => thread.id));
  const threads = snapshot.reviewThreads.map(({ id, isResolved }) => ({
    id,
    isResolved: isResolved || owed.has(id),
  }));
  const isUnderWay = record.phase === 'resolving' || record.phase === 'resolved';
  const phase = isUnderWay ? (owed.size > 0 ? 'resolving' : 'resolved') : record.phase;
  return {
    ...record,
    phase,
    projection: { generation, contentFingerprint, items: nameItems(snapshot), threads },
  };
}

/** Moves the record on to a later snapshot. Identical items keep their decisions. */
export function takeIn(
  record: SweepRecord,
  snapshot: Feedback,
  generation = record.feedback.generation,
): SweepRecord {
  const before = new Map(listItems(record.feedback.snapshot).map((item) => [item.id, item]));
  const decisions = new Map(record.ledger?.map((decision) => [decision.id, decision]));
  const replies = new Map(verifiedReplies(record).map(({ replyId, body }) => [replyId, body]));
  const decided = listItems(snapshot).map((item): ItemDecision => {
    const [earlier, decision] = [before.get(item.id), decisions.get(item.id)];
    if (earlier && decision && (earlier.node === item.node || digestOf(earlier) === digestOf(item)))
      return decision;
    return { id: item.id, kind: item.kind, ...decideAnew(item, earlier === undefined, replies) };
  });
  return project({ ...record, feedback: freeze(snapshot, generation), ledger: decided });
}

function decideAnew(
  { id, kind, node }: Item,
  isNew: boolean,
  replies: ReadonlyMap<string | null, string | null>,
): Pick<ItemDecision, 'disposition' | 'note'> {
  if (kind === 'thread_comment' && replies.get(id) === node.body)
    return { disposition: 'non-actionable', note: 'A reply from this sweep.' };
  if (kind === 'review' && isNew && node.body.trim() === '' && node.state !== 'CHANGES_REQUESTED')
    return { disposition: 'non-actionable', note: 'An empty review.' };
  return {
    disposition: 'blocked',
    note: `${isNew ? 'New' : 'Edited'} since the plan; left for the next sweep.`,
  };
}

export function verifiedReplies({ attempts }: SweepRecord): ThreadWrite[] {
  return attempts.resolutions.filter(({ step, state }) => step === 'reply' && state === 'applied');
}

/** GitHub wraps each of our replies in an empty review, which is no news. Any other difference is. */
export function hasNews(record: SweepRecord, live: Feedback): boolean {
  const { snapshot, fingerprint } = record.feedback;
  const replyIds = new Set(verifiedReplies(record).map(({ replyId }) => replyId));
  const replies = snapshot.reviewThreads
    .flatMap(({ comments }) => comments)
    .filter(({ id }) => replyIds.has(id));
  const ourLogins = new Set(replies.map(({ author }) => author?.login));
  const known = new Set(snapshot.reviews.map(({ id }) => id));
  const reviews = live.reviews.filter(
    ({ id, body, state, author }) =>
      known.has(id) || body !== '' || state !== 'COMMENTED' || !ourLogins.has(author?.login),
  );
  return fingerprintOf({ ...live, reviews }) !== fingerprint;
}
