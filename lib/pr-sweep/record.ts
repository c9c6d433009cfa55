// What a record means. Nothing here touches the world.
import { sha256 } from '../system/text.ts';
import type { Snapshot } from './feedback.schema.ts';
import { listItems } from './items.ts';
import type { AttemptState, Phase, Resolution, SweepRecord } from './record.schema.ts';

export const PUBLISHED_PHASES: Phase[] = [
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

export function freeze(snapshot: Snapshot, generation: number): SweepRecord['feedback'] {
  const reviewThreads = snapshot.reviewThreads.map((thread) => ({ ...thread, isResolved: false }));
  const contentFingerprint = fingerprintOf({ ...snapshot, reviewThreads });
  return { generation, fingerprint: fingerprintOf(snapshot), contentFingerprint, snapshot };
}

export function fingerprintOf(snapshot: Snapshot): string {
  return sha256(JSON.stringify(snapshot));
}

export function isUncertain({ state }: { readonly state: AttemptState }): boolean {
  return state === 'attempting' || state === 'unknown';
}

export function isOpenResolution(attempt: Resolution): boolean {
  return isUncertain(attempt) && !attempt.setAside;
}

export function hasOpenCommit({ attempts: { commit } }: SweepRecord): boolean {
  return commit !== null && (isUncertain(commit) || commit.state === 'blocked');
}

/** Names an attempt that `resume` has to settle before anything else is done. */
export function findOpenAttempt(record: SweepRecord): string | undefined {
  if (hasOpenCommit(record)) return 'commit';
  if (isUncertain(record.attempts.push)) return 'push';
  const attempt = record.attempts.resolutions.find(isOpenResolution);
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
  if (record.attempts.resolutions.some(isOpenResolution) && (ledger === null || publicationHead === null))
    return `its attempts do not fit the phase ${phase}`;
  const items = listItems(feedback.snapshot);
  const decided = new Map((ledger ?? items).map(({ id, kind }) => [id, kind]));
  const isCovered = items.every(({ id, kind }) => decided.get(id) === kind);
  if (!isCovered || decided.size !== items.length || (ledger ?? items).length !== items.length)
    return 'its ledger does not cover each item exactly once';
  return undefined;
}
