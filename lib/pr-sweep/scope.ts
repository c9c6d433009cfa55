// What the worktree holds, measured against the original head and the owned paths, and `adopt`, which widens those.

import { isDeepStrictEqual } from 'node:util';
import { askGit, contains } from '../system/git.ts';
import { listPaths, type WorktreeState, whyUnclean } from '../system/git-status.ts';
import { confirmUnchanged } from './pull-request.ts';
import type { SweepRecord } from './record.schema.ts';
import { ROUTE, SweepRefusal } from './refusal.ts';
import { recordFor, type Sweep, type VerbResult } from './sweep.ts';

/** Takes all of the pending paths into the plan, or none. */
export async function adopt(sweep: Sweep, head: string, paths: readonly string[]): Promise<VerbResult> {
  const record = recordFor(sweep, 'adopt', 'recorded');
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
  const current = await requireDescent(sweep, requireClean((await confirmUnchanged(sweep)).worktree));
  if (current !== head || !isDeepStrictEqual(await findOutsidePaths(sweep, head), pending)) {
    const message = 'the commits are no longer the ones that were shown; nothing was changed';
    throw new SweepRefusal('scope-changed', message, { next: ROUTE });
  }
  const ownedPaths = [...record.ownedPaths, ...pending];
  sweep.journal.store({ ownedPaths, pendingScope: null, validation: null });
  return { message: `Adopted ${listPaths(pending)}.` };
}

/** The HEAD of a clean worktree. */
export function requireClean(worktree: WorktreeState, expected?: string | null): string {
  const { head } = worktree;
  const unclean = head === null ? 'it has no commit' : whyUnclean(worktree);
  if (unclean !== undefined) {
    const problem = `the worktree must be clean, but ${unclean}`;
    throw new SweepRefusal('worktree-unclean', `${problem}; nothing was changed`);
  }
  if (head !== null && head === (expected ?? head)) return head;
  const problem = `HEAD must be at ${expected}, but it is at ${head}`;
  throw new SweepRefusal('head-moved', `${problem}; nothing was changed`);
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

/** The record, for a step between the plan and the push. None is taken while commits wait to be adopted. */
export function recordBeforePush(sweep: Sweep, verb: string): SweepRecord {
  const record = recordFor(sweep, verb, 'recorded');
  if (record.pendingScope === null) return record;
  const paths = listPaths(record.pendingScope.exactOutsidePaths);
  const reason = `commits that change ${paths}, outside the plan, await review; nothing was changed`;
  throw new SweepRefusal('scope-pending', reason, { next: ROUTE });
}

export async function requireDescent(sweep: Sweep, head: string | null): Promise<string> {
  const { original } = sweep.journal.state;
  if (head !== null && (await contains(sweep, head, original.head))) return head;
  const reason = `HEAD does not descend from ${original.head}, where this sweep began; nothing was changed`;
  throw new SweepRefusal('history-diverged', reason);
}

/** The unowned paths that differ between the original head and this one. A rename counts as both its names. */
export async function findOutsidePaths(sweep: Sweep, head: string): Promise<string[]> {
  const { original, ownedPaths } = sweep.journal.state;
  const options = ['-r', '-z', '--name-only', '--no-renames', '--ignore-submodules=none'];
  const listing = await askGit(sweep, ['diff-tree', ...options, original.head, head]);
  return outsideOf(ownedPaths, listing.split('\0').filter(Boolean));
}

function outsideOf(ownedPaths: readonly string[], paths: readonly string[]): string[] {
  const owned = new Set(ownedPaths);
  return [...new Set(paths)].filter((path) => !owned.has(path)).sort();
}
