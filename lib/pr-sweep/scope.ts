// What the worktree holds, measured against the original head and the owned paths, and `adopt`, which widens those.

import { isDeepStrictEqual } from 'node:util';
import { contains } from '../system/git.ts';
import { listPaths, type WorktreeState, whyUnclean } from '../system/git-status.ts';
import { confirmUnchanged } from './pull-request.ts';
import type { SweepRecord } from './record.schema.ts';
import { ROUTE, SweepRefusal } from './refusal.ts';
import { requirePhase, type Sweep, type SweepPlace, type VerbResult } from './sweep.ts';

/** Takes all of the pending paths into the plan, or none. */
export async function adopt(sweep: Sweep, head: string, paths: readonly string[]): Promise<VerbResult> {
  const record = sweep.journal.state;
  requirePhase(record, 'adopt', 'recorded');
  const { pendingScope } = record;
  if (pendingScope === null)
    throw new SweepRefusal('no-pending-scope', 'resume has found no commits outside the plan to adopt', {
      next: ROUTE,
    });
  const pending = pendingScope.exactOutsidePaths.toSorted();
  if (head !== pendingScope.head || !isDeepStrictEqual([...new Set(paths)].sort(), pending)) {
    const rule = `adopt takes the head ${pendingScope.head} and all of its outside paths (${listPaths(pending)})`;
    throw new SweepRefusal('scope-mismatch', `${rule}; nothing was changed`);
  }
  const current = await requireDescent(sweep, record, requireClean((await confirmUnchanged(sweep)).worktree));
  if (current !== head || !isDeepStrictEqual(await findOutsidePaths(sweep, record, head), pending))
    throw new SweepRefusal(
      'scope-changed',
      'the commits are no longer the ones that were shown; nothing was changed',
      { next: ROUTE },
    );
  sweep.journal.store({
    ownedPaths: [...record.ownedPaths, ...pending],
    pendingScope: null,
    validation: null,
  });
  return { message: `Adopted ${listPaths(pending)}.` };
}

/** The HEAD of a clean worktree. */
export function requireClean(worktree: WorktreeState, expected?: string | null): string {
  const { head } = worktree;
  const unclean = head === null ? 'it has no commit' : whyUnclean(worktree);
  if (head === null || unclean !== undefined)
    throw new SweepRefusal(
      'worktree-unclean',
      `the worktree must be clean, but ${unclean}; nothing was changed`,
    );
  if (expected && head !== expected)
    throw new SweepRefusal(
      'head-moved',
      `HEAD must be at ${expected}, but it is at ${head}; nothing was changed`,
    );
  return head;
}

export function requireOwnedEdits({ ownedPaths, phase }: SweepRecord, worktree: WorktreeState): void {
  const { changes, operation } = worktree;
  if (operation !== undefined || changes.some(({ kind }) => kind === 'unmerged'))
    throw new SweepRefusal('worktree-unclean', `a ${operation ?? 'merge'} is under way; end it first`);
  const edited = changes.map(({ path }) => path);
  const unowned = outsideOf(ownedPaths, edited);
  if (unowned.length === 0) return;
  const reason = `no plan owns the uncommitted changes to ${listPaths(unowned)}, so nothing was done`;
  const adoption = phase === 'recorded' ? ', or commit them with git and resume to adopt them' : '';
  throw new SweepRefusal('unowned-changes', `${reason}; set them aside${adoption}`);
}

export function requireNoPendingScope({ pendingScope }: SweepRecord): void {
  if (pendingScope === null) return;
  const paths = listPaths(pendingScope.exactOutsidePaths);
  const reason = `commits that change ${paths}, outside the plan, await review; nothing was changed`;
  throw new SweepRefusal('scope-pending', reason, { next: ROUTE });
}

export async function requireDescent(
  place: SweepPlace,
  { original }: SweepRecord,
  head: string | null,
): Promise<string> {
  if (head !== null && (await contains(place, head, original.head))) return head;
  const reason = `HEAD does not descend from ${original.head}, where this sweep began; nothing was changed`;
  throw new SweepRefusal('history-diverged', reason);
}

/** The unowned paths that differ between the original head and this one. A rename counts as both its names. */
export async function findOutsidePaths(
  { git, repository }: SweepPlace,
  { original, ownedPaths }: SweepRecord,
  head: string,
): Promise<string[]> {
  const options = ['-r', '-z', '--name-only', '--no-renames', '--ignore-submodules=none'];
  const listing = await git.output(repository.topLevel, ['diff-tree', ...options, original.head, head]);
  return outsideOf(ownedPaths, listing.split('\0').filter(Boolean));
}

/** `<id> <subject>` for each commit since the original head, oldest first. */
export async function listCommits(
  { git, repository }: SweepPlace,
  { original }: SweepRecord,
  head: string,
): Promise<string[]> {
  const range = `${original.head}..${head}`;
  return (
    await git.output(repository.topLevel, ['rev-list', '--reverse', '--pretty=oneline', range, '--'])
  ).split('\n');
}

function outsideOf(ownedPaths: readonly string[], paths: readonly string[]): string[] {
  const owned = new Set(ownedPaths);
  return [...new Set(paths)].filter((path) => !owned.has(path)).sort();
}
