// What a record and its feedback mean. Nothing here touches the world.
import { sha256 } from '../system/text.ts';
import type { Feedback, Item } from './feedback.schema.ts';
import type { AttemptState, SweepPhase, SweepRecord, ThreadWrite } from './record.schema.ts';

export const MAX_ITEMS = 1000;

export const PUBLISHED_PHASES: SweepPhase[] = [
  'published',
  'refresh-pending',
  'refreshed',
  'resolving',
  'resolved',
];

/** Whoever holds it has seen this run of the sweep and this state of its feedback. */
export function guardOf({ epoch, runId, feedback }: SweepRecord): string {
  return sha256(JSON.stringify([epoch, runId, feedback.generation, feedback.fingerprint])).slice(0, 12);
}

/** Each thread is followed by its comments. */
export function listItems({ conversationComments, reviews, reviewThreads }: Feedback): Item[] {
  return [
    ...conversationComments.map((node): Item => ({ id: node.id, kind: 'conversation_comment', node })),
    ...reviews.map((node): Item => ({ id: node.id, kind: 'review', node })),
    ...reviewThreads.flatMap((thread): Item[] => [
      { id: thread.id, kind: 'thread', node: thread },
      ...thread.comments.map(
        (node): Item => ({ id: node.id, kind: 'thread_comment', node, threadId: thread.id }),
      ),
    ]),
  ];
}

export function nameItems(snapshot: Feedback): Pick<Item, 'id' | 'kind'>[] {
  return listItems(snapshot).map(({ id, kind }) => ({ id, kind }));
}

/** It changes when someone edits the item, but not when a push moves its thread or the thread is resolved. */
export function digestOf(item: Item): string {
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

export function freeze(snapshot: Feedback, generation: number): SweepRecord['feedback'] {
  const reviewThreads = snapshot.reviewThreads.map((thread) => ({ ...thread, isResolved: false }));
  const contentFingerprint = fingerprintOf({ ...snapshot, reviewThreads });
  return { generation, fingerprint: fingerprintOf(snapshot), contentFingerprint, snapshot };
}

export function fingerprintOf(snapshot: Feedback): string {
  return sha256(JSON.stringify(snapshot));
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
  const { fingerprint, contentFingerprint } = freeze(feedback.snapshot, feedback.generation);
  if (fingerprint !== feedback.fingerprint || contentFingerprint !== feedback.contentFingerprint)
    return 'its feedback does not match its fingerprints';
  if (feedback.snapshot.pullRequest.id !== record.authority.id)
    return 'its feedback is for another pull request';
  if (PUBLISHED_PHASES.includes(phase) !== (publicationHead !== null))
    return `its publicationHead does not fit the phase ${phase}`;
  if ((phase === 'triage' || phase === 'refresh-pending') !== (ledger === null))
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
