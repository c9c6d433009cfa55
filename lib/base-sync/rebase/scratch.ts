import { basename, join } from 'node:path';
import type { Workplace } from '../../branch/workplace.ts';
import { type Disk, readLine } from '../../system/disk.ts';
import { type Repository, resolveCommit } from '../../system/git.ts';
import { gitLockFiles } from '../../system/git-status.ts';
import { outputOf } from '../../system/programs.ts';
import { runGit, tryGit, tryGitOnce, withRepositoryLock } from '../git.ts';
import type { Pass } from '../pass.ts';
import type { Run } from '../run.schema.ts';
import { operationOf, pendingOperation } from '../state/run.ts';
import { runPath } from '../store.ts';

// The throwaway worktree in which one operation is rebased.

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
  const { id, head, tip, picks, resolved } = operationOf(journal.run);
  const scratch = scratchPath(place.repository, journal.run, id);
  journal.amendOperation({ scratch, adopted: false, pause: null });
  const add = ['worktree', 'add', '--quiet', '-B', scratchBranch(journal.run), scratch, head];
  await withRepositoryLock(pass, () => runGit(pass, [...IN_SCRATCH, ...add]));
  // Git is given the picks, since its own choice would take in commits that are not the branch's.
  const rest = picks.slice(resolved ? picks.findIndex((pick) => pick.id === resolved.next) : 0);
  const steps = [resolved ? `reset ${resolved.head}` : 'noop', ...rest.map((pick) => `pick ${pick.id}`), ''];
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

// What a scratch holds, read from Git's own files, since a crash may have come at any point.

export type Scratch =
  /** Git had not begun, or was cut short. Nothing there is worth keeping. */
  | { readonly phase: 'absent' | 'spoiled' | 'finished' }
  | { readonly phase: 'paused'; readonly commit: string; readonly repository: Repository }
  | { readonly phase: 'foreign'; readonly problem: string };

export interface UnfinishedRebase {
  readonly headName: string;
  readonly origHead: string;
  readonly onto: string;
  /** The commit at which it waits for a person. Undefined if Git was in the middle of a step. */
  readonly pausedAt: string | undefined;
}

const GIT_REFUSED = 128;

export async function inspectScratch(place: Workplace, run: Run): Promise<Scratch> {
  const { scratch, head, adopted } = operationOf(run);
  if (place.disk.stat(scratch) === undefined) return { phase: 'absent' };
  const repository = await locateScratch(place, scratch);
  if (repository && repository.commonDirectory !== place.repository.commonDirectory)
    return { phase: 'foreign', problem: 'it belongs to another repository' };
  const rebase = repository && readUnfinishedRebase(place.disk, repository);
  // Git moves the branch only as a rebase ends.
  const isUnmoved = (await resolveCommit(place, `refs/heads/${scratchBranch(run)}`)) === head;
  if (repository && rebase) {
    const found = inspectUnfinished(place, run, repository, rebase);
    if (isUnmoved || found.phase !== 'paused') return found;
    // Killed between moving the branch and clearing up, it looks paused but cannot be continued.
    if (!adopted) return { phase: 'spoiled' };
  }
  if (!isUnmoved) return { phase: 'finished' };
  return adopted ? { phase: 'foreign', problem: 'its rebase was given up' } : { phase: 'spoiled' };
}

/** Undefined if the directory is not the top of a sound worktree. */
export async function locateScratch({ git, disk }: Workplace, path: string): Promise<Repository | undefined> {
  const found = await git.locate(path).catch(async (error: unknown) => {
    // Only Git's own word makes it unsound. One that hung or was killed says nothing of the work there.
    if ((await git.run(path, ['rev-parse', '--git-dir'])).exitCode !== GIT_REFUSED) throw error;
    return undefined;
  });
  return found?.topLevel === disk.realPath(path) ? found : undefined;
}

export function readUnfinishedRebase(disk: Disk, { gitDirectory }: Repository): UnfinishedRebase | undefined {
  const directory = join(gitDirectory, 'rebase-merge');
  if (disk.stat(directory) === undefined) return undefined;
  const read = (name: string): string => readLine(disk, join(directory, name));
  const stopped = read('stopped-sha');
  const lastTaken = read('done').split('\n').at(-1)?.split(' ')[1];
  const pausedAt = stopped !== '' && lastTaken?.startsWith(stopped) ? lastTaken : undefined;
  return { headName: read('head-name'), origHead: read('orig-head'), onto: read('onto'), pausedAt };
}

function inspectUnfinished(
  { disk }: Workplace,
  run: Run,
  repository: Repository,
  rebase: UnfinishedRebase,
): Scratch {
  const { head, tip, adopted } = operationOf(run);
  const facts = [
    ['head-name', rebase.headName, `refs/heads/${scratchBranch(run)}`],
    ['orig-head', rebase.origHead, head],
    ['onto', rebase.onto, tip],
  ];
  const [name, found, expected] = facts.find(([, is, should]) => is !== '' && is !== should) ?? [];
  if (name) return { phase: 'foreign', problem: `its rebase has ${name} ${found}, not ${expected}` };

  const commit = facts.every(([, is]) => is !== '') ? rebase.pausedAt : undefined;
  const isLocked = !adopted && gitLockFiles(disk, repository, scratchBranch(run)).length > 0;
  if (commit !== undefined && !isLocked) return { phase: 'paused', commit, repository };
  return adopted ? { phase: 'foreign', problem: 'its rebase was cut short' } : { phase: 'spoiled' };
}
