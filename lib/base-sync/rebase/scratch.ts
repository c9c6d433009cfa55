// The throwaway worktree in which one operation is rebased.
import { basename, join } from 'node:path';
import { readLine } from '../../system/disk.ts';
import type { Repository } from '../../system/git.ts';
import { outputOf } from '../../system/programs.ts';
import { runGit, tryGit, tryGitOnce, withRepositoryLock } from '../git.ts';
import type { Pass } from '../pass.ts';
import type { Run } from '../run.schema.ts';
import { operationOf, pendingOperation } from '../state/run.ts';
import { runPath } from '../store.ts';

// The user's hooks expect their own worktree. A recorded resolution would be one that no round paid for.
const PLAIN = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'commit.cleanup=verbatim',
  'rerere.enabled=false',
  'rebase.rebaseMerges=false',
  'rebase.missingCommitsCheck=ignore',
];
export const IN_SCRATCH = PLAIN.flatMap((setting) => ['-c', setting]);

const REBASE = [
  '--interactive',
  '--no-autosquash',
  '--no-autostash',
  '--no-update-refs',
  '--no-fork-point',
  '--no-stat',
];

/** Its last part is unique in the repository, so Git gives its own directory for the worktree that name. */
export function scratchPath(repository: Repository, run: Run, operation: number): string {
  return runPath(repository, run.id, 'scratch', `${run.id}-${operation}`);
}

export function scratchBranch(run: Run): string {
  const { id, adopted } = operationOf(run);
  return adopted ? run.branch : `fm-base-sync/${run.id}/${id}`;
}

/** It keeps alive the conflicts that were resolved before a rebase was given up. */
export function resolutionsBranch({ id }: Run): string {
  return `fm-base-sync/${id}/resolved`;
}

export async function dropResolutions(pass: Pass): Promise<void> {
  const { run } = pass.journal;
  if (!run.base_sync_recovery.operations.some(({ resolved }) => resolved)) return;
  await withRepositoryLock(pass, () =>
    runGit(pass, ['update-ref', '-d', `refs/heads/${resolutionsBranch(run)}`]),
  );
}

/** Starts the pending operation from nothing. True if the rebase ran to its end. */
export async function startRebase(pass: Pass): Promise<boolean> {
  const { place, journal } = pass;
  await removeScratch(pass);
  journal.save((run) => {
    const operation = operationOf(run);
    const scratch = scratchPath(place.repository, run, operation.id);
    Object.assign(operation, { scratch, adopted: false, pause: null });
  });
  const { scratch, head, tip, picks, resolved } = operationOf(journal.run);
  const add = ['worktree', 'add', '--quiet', '-B', scratchBranch(journal.run), scratch, head];
  await withRepositoryLock(pass, () => runGit(pass, [...IN_SCRATCH, ...add]));
  // Git is given the picks, since its own choice would take in commits that are not the branch's.
  const rest = picks.slice(resolved ? picks.findIndex(({ id }) => id === resolved.next) : 0);
  const steps = [resolved ? `reset ${resolved.head}` : 'noop', ...rest.map(({ id }) => `pick ${id}`), ''];
  return runRebase(pass, ['--quiet', ...REBASE, '--empty=drop', '--onto', tip, head], steps.join('\n'));
}

/** True if it ran to its end; false at a conflict, or after waiting for a lock. Any other failure throws. */
export async function runRebase(pass: Pass, args: readonly string[], input?: string): Promise<boolean> {
  const { scratch } = operationOf(pass.journal.run);
  const outcome = await tryGitOnce(pass, [...IN_SCRATCH, 'rebase', ...args], { scratch, input });
  if (outcome === 'lock-freed') return false;
  if (outcome.exitCode === 0) return true;
  if ((await pass.place.git.output(scratch, ['ls-files', '--unmerged'])) === '') outputOf('git', outcome);
  return false;
}

/** It copes with what a killed Git leaves. The scratch's branch stays, and keeps its commits alive. */
export async function removeScratch(pass: Pass): Promise<void> {
  const { disk, repository } = pass.place;
  const { run } = pass.journal;
  const { id, scratch, adopted } = operationOf(run);
  const own = scratchPath(repository, run, id);
  const remains = [
    own,
    gitDirectoryOf(repository, own),
    ...(adopted ? [] : [join(repository.commonDirectory, 'refs/heads', `${scratchBranch(run)}.lock`)]),
  ];
  if (!adopted && !remains.some((path) => disk.stat(path))) return;
  await withRepositoryLock(pass, async () => {
    await tryGit(pass, ['worktree', 'remove', '--force', '--force', '--', adopted ? scratch : own]);
    for (const path of remains) disk.remove(path);
  });
}

/** A Git that was killed while adding the scratch leaves a HEAD that makes every fetch fail. */
export async function removeHalfMadeScratch(pass: Pass): Promise<void> {
  const { disk, repository } = pass.place;
  const operation = pendingOperation(pass.journal.run);
  if (operation === undefined || operation.adopted) return;
  const lockReason = readLine(disk, join(gitDirectoryOf(repository, operation.scratch), 'locked'));
  if (lockReason === 'initializing') await removeScratch(pass);
}

function gitDirectoryOf({ commonDirectory }: Repository, scratch: string): string {
  return join(commonDirectory, 'worktrees', basename(scratch));
}

/** Updates refs all together or not at all, and deletes the scratch's branch with them. */
export async function dropScratchBranch(pass: Pass, ...updates: string[]): Promise<void> {
  const { run } = pass.journal;
  const { adopted, tip } = operationOf(run);
  const orders = [...updates, ...(adopted ? [] : [`delete refs/heads/${scratchBranch(run)}`])];
  const input = orders.map((order) => `${order}\n`).join('');
  const args = ['update-ref', '-m', `fm-base-sync: rebased onto ${tip}`, '--stdin'];
  await withRepositoryLock(pass, () => runGit(pass, args, { input }));
}
