// What a scratch holds, read from Git's own files, since a crash may have come at any point.
import { join } from 'node:path';
import type { Workplace } from '../../branch/workplace.ts';
import { type Disk, readLine } from '../../system/disk.ts';
import { type Repository, resolveCommit } from '../../system/git.ts';
import { gitLockFiles } from '../../system/git-status.ts';
import type { Run } from '../run.schema.ts';
import { operationOf } from '../state/run.ts';
import { scratchBranch } from './scratch.ts';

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
