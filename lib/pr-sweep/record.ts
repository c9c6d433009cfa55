// What a record means, and what its feedback should look like when the sweep is done. Nothing here touches the world.
import { sha256 } from '../system/text.ts';
import type {
  AttemptState,
  Feedback,
  Item,
  ItemDecision,
  Review,
  SweepPhase,
  SweepRecord,
  Thread,
  ThreadWrite,
} from './record.schema.ts';

/** A thread that the sweep is to answer and resolve. */
export interface OwedReply {
  readonly thread: Thread;
  readonly reply: string;
}

type Written = Exclude<Item, { kind: 'thread' }>;

export const MAX_ITEMS = 1000;
// The rest of a record's 1 MiB is for the plan and the replies.
const MAX_SNAPSHOT_BYTES = 640 * 1024;
const BODY_LENGTHS = [16_384, 4096, 1024, 256, 64];

export const PUBLISHED_PHASES: SweepPhase[] = [
  'published',
  'refresh-pending',
  'refreshed',
  'resolving',
  'resolved',
];

/** Those in which the record has a ledger. */
export const PLANNED_PHASES: SweepPhase[] = ['recorded', 'published', 'refreshed', 'resolving', 'resolved'];

/** Whoever holds it has seen this run of the sweep and this state of its feedback. */
export function guardOf({ epoch, runId, feedback }: SweepRecord): string {
  return sha256(JSON.stringify([epoch, runId, feedback.generation, feedback.fingerprint])).slice(0, 12);
}

/** Each thread is followed by its comments. */
export function listItems({ conversationComments, reviews, reviewThreads }: Feedback): Item[] {
  return [
    ...conversationComments.map((node): Item => ({ id: node.id, kind: 'conversation_comment', node })),
    ...reviews.map((node): Item => ({ id: node.id, kind: 'review', node })),
    ...reviewThreads.flatMap(itemsOfThread),
  ];
}

export function itemsOfThread(thread: Thread): Item[] {
  return [
    { id: thread.id, kind: 'thread', node: thread },
    ...thread.comments.map(
      (node): Item => ({ id: node.id, kind: 'thread_comment', node, threadId: thread.id }),
    ),
  ];
}

/** The snapshot with each comment and review replaced by one of its own kind. */
export function rewrite(snapshot: Feedback, change: (item: Written) => Written['node']): Feedback {
  const changed = new Map(
    listItems(snapshot).map((item) => [item.id, item.kind === 'thread' ? null : change(item)]),
  );
  const swap = <N extends { id: string }>(node: N): N => changed.get(node.id) as unknown as N;
  return {
    ...snapshot,
    conversationComments: snapshot.conversationComments.map(swap),
    reviews: snapshot.reviews.map(swap),
    reviewThreads: snapshot.reviewThreads.map((thread) => ({
      ...thread,
      comments: thread.comments.map(swap),
    })),
  };
}

/** The node with no more than the start of its text. It is still known by the whole. */
export function omit(item: Written, why: 'size' | 'no-write-access', length: number): Written['node'] {
  const { node } = item;
  return { ...node, body: node.body.slice(0, length), omitted: { why, digest: digestOf(item) } };
}

export function nameItems(snapshot: Feedback): Pick<Item, 'id' | 'kind'>[] {
  return listItems(snapshot).map(({ id, kind }) => ({ id, kind }));
}

/** It changes when someone edits the item, but not when a push moves its thread or the thread is resolved. */
export function digestOf(item: Item): string {
  if (item.kind !== 'thread' && item.node.omitted) return item.node.omitted.digest;
  return sha256(JSON.stringify([item.id, item.kind, ...contentOf(item)]));
}

function contentOf({ kind, node }: Item): unknown[] {
  switch (kind) {
    case 'thread':
      return [node.path, node.diffSide, node.startDiffSide, node.originalLine, node.originalStartLine];
    case 'review':
      return [node.author?.login, node.body, node.state, node.submittedAt];
    case 'conversation_comment':
    case 'thread_comment':
      return [node.author?.login, node.body, node.createdAt];
  }
}

export function isOpenThread(item: Item): boolean {
  return item.kind === 'thread' && !item.node.isResolved;
}

/** However much people have written, it has to fit the record, so the longest texts are cut short. */
export function freeze(whole: Feedback, generation: number): SweepRecord['feedback'] {
  let snapshot = whole;
  for (const length of BODY_LENGTHS) {
    if (Buffer.byteLength(JSON.stringify(snapshot)) <= MAX_SNAPSHOT_BYTES) break;
    const reviewThreads = snapshot.reviewThreads.map(({ diffHunk: _hunk, ...thread }) => thread);
    snapshot = rewrite({ ...snapshot, reviewThreads }, (item) =>
      item.node.body.length > length ? omit(item, 'size', length) : item.node,
    );
  }
  return { generation, ...fingerprintsOf(snapshot), snapshot };
}

function fingerprintsOf(snapshot: Feedback): Record<'fingerprint' | 'contentFingerprint', string> {
  const reviewThreads = snapshot.reviewThreads.map((thread) => ({ ...thread, isResolved: false }));
  return {
    fingerprint: sha256(JSON.stringify(snapshot)),
    contentFingerprint: sha256(JSON.stringify({ ...snapshot, reviewThreads })),
  };
}

export function expectedRemoteHead({ movedTo, publicationHead, original }: SweepRecord): string {
  return movedTo ?? publicationHead ?? original.lease;
}

export function isUncertain({ state }: { readonly state: AttemptState }): boolean {
  return state === 'attempting' || state === 'unknown';
}

export function isOpenWrite(attempt: ThreadWrite): boolean {
  return isUncertain(attempt) && !attempt.setAside;
}

export function hasOpenCommit({ attempts: { commit } }: SweepRecord): boolean {
  return commit !== null && (isUncertain(commit) || commit.state === 'blocked');
}

/** Names an attempt that `resume` has to settle before anything else is done. */
export function findOpenAttempt(record: SweepRecord): string | undefined {
  if (hasOpenCommit(record)) return 'commit';
  if (isUncertain(record.attempts.push)) return 'push';
  const attempt = record.attempts.resolutions.find(isOpenWrite);
  return attempt && `${attempt.step} in thread ${attempt.threadId}`;
}

/** Why a record that passes its schema still cannot be the record of this worktree's sweep. */
export function findFlaw(record: SweepRecord, worktree: SweepRecord['worktree']): string | undefined {
  const { phase, feedback, ledger, projection, publicationHead } = record;
  if (record.worktree.id !== worktree.id || record.worktree.root !== worktree.root)
    return `it belongs to another worktree, ${record.worktree.root}`;
  const { fingerprint, contentFingerprint } = fingerprintsOf(feedback.snapshot);
  if (fingerprint !== feedback.fingerprint || contentFingerprint !== feedback.contentFingerprint)
    return 'its feedback does not match its fingerprints';
  if (feedback.snapshot.pullRequest.id !== record.authority.id)
    return 'its feedback is for another pull request';
  if (PUBLISHED_PHASES.includes(phase) !== (publicationHead !== null))
    return `its publicationHead does not fit the phase ${phase}`;
  if (PLANNED_PHASES.includes(phase) !== (ledger !== null))
    return `its ledger does not fit the phase ${phase}`;
  if (['refreshed', 'resolving', 'resolved'].includes(phase) && projection === null)
    return `it has no projection in the phase ${phase}`;
  if (record.attempts.resolutions.some(isOpenWrite) && (ledger === null || publicationHead === null))
    return `its attempts do not fit the phase ${phase}`;
  const items = listItems(feedback.snapshot);
  const decided = new Map((ledger ?? items).map(({ id, kind }) => [id, kind]));
  const isCovered = items.every(({ id, kind }) => decided.get(id) === kind);
  if (!isCovered || decided.size !== items.length || (ledger ?? items).length !== items.length)
    return 'its ledger does not cover each item exactly once';
  return undefined;
}

/** Open, decided, and with no blocked comment. A thread that a person has taken over is left to them. */
export function listOwedReplies(record: SweepRecord): OwedReply[] {
  const { feedback, attempts, publicationHead, original } = record;
  // The commit that was criticised is no fix.
  const ownFix = publicationHead === original.head ? null : publicationHead;
  const decisions = new Map(record.ledger?.map((decision) => [decision.id, decision]));
  const held = new Set(
    record.ledger?.filter(({ disposition }) => disposition === 'blocked').map(({ id }) => id),
  );
  for (const { threadId, setAside } of attempts.resolutions) if (setAside) held.add(threadId);
  return feedback.snapshot.reviewThreads.flatMap((thread) => {
    const decision = decisions.get(thread.id);
    const reply =
      decision?.disposition === 'addressed'
        ? (decision.foundIn ?? decision.commit ?? ownFix)
        : decision?.note.trim();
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
  if (kind === 'review' && isNew && asksNothing(node))
    return { disposition: 'non-actionable', note: 'An empty review.' };
  return {
    disposition: 'blocked',
    note: `${isNew ? 'New' : 'Edited'} since the plan; left for the next sweep.`,
  };
}

export function asksNothing(review: Review): boolean {
  return isWordless(review) && review.state !== 'CHANGES_REQUESTED';
}

export function isWordless({ body, omitted }: Review): boolean {
  return body.trim() === '' && omitted === undefined;
}

export function verifiedReplies({ attempts }: SweepRecord): ThreadWrite[] {
  return attempts.resolutions.filter(({ step, state }) => step === 'reply' && state === 'applied');
}

/** GitHub wraps each reply in a review with no words, which is no news by itself. */
export function hasNews({ feedback: { snapshot } }: SweepRecord, live: Feedback): boolean {
  const gist = (feedback: Feedback): string =>
    gistOf(
      listItems(feedback).filter(
        ({ kind, node }) => kind !== 'review' || node.state !== 'COMMENTED' || !isWordless(node),
      ),
    );
  return gist(live) !== gist(snapshot);
}

export function gistOf(items: readonly Item[]): string {
  return items.map((item) => `${digestOf(item)} ${isOpenThread(item)}`).join();
}
