// Runs are kept with the repository, by worktree, so that -C and --task find the same ones.
import { dirname, join } from 'node:path';
import { RecordFile } from '../custody/record.ts';
import { recordsDirectory } from '../custody/repository.ts';
import type { Disk } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import { randomToken, type System } from '../system/system.ts';
import { type Run, runSchema } from './run.schema.ts';

export interface Store {
  readonly disk: Disk;
  readonly repository: Repository;
}

// Our ids carry their ordinal, so that finding the latest run reads no earlier one. Imported ids do not.
const OWN_ID = /^r(\d+)-[a-z0-9]{6}$/;

export function newRunId(system: System, ordinal: number): string {
  return `r${ordinal}-${randomToken(system, 6)}`;
}

export function isOwnId(id: string): boolean {
  return OWN_ID.test(id);
}

export function runPath(repository: Repository, id: string, ...inside: string[]): string {
  return join(runsDirectory(repository), id, ...inside);
}

export function runFile({ disk, repository }: Store, id: string): RecordFile<Run> {
  return new RecordFile(disk, runPath(repository, id, 'run.json'), runSchema);
}

export function readLatestRun(store: Store): Run | undefined {
  const ordinalOf = (id: string): number =>
    Number(OWN_ID.exec(id)?.[1] ?? runFile(store, id).read()?.ordinal ?? -1);
  const newestFirst = store.disk
    .list(runsDirectory(store.repository))
    .map((id) => ({ id, ordinal: ordinalOf(id) }))
    .sort((one, other) => other.ordinal - one.ordinal);
  // A crash can leave a run's directory without its first save.
  for (const { id } of newestFirst) {
    const run = runFile(store, id).read();
    if (run) return run;
  }
  return undefined;
}

/** The run that the user named, or the latest. */
export function requireRun(store: Store, id: string | undefined): Run {
  const { topLevel } = store.repository;
  if (id === undefined) {
    const latest = readLatestRun(store);
    if (latest) return latest;
    throw new Refusal('no-run', `${topLevel} has no run yet; \`fm-base-sync run\` starts one`);
  }
  const run = store.disk.list(runsDirectory(store.repository)).includes(id) && runFile(store, id).read();
  if (run) return run;
  throw new Refusal('no-run', `${topLevel} has no run ${id}; \`fm-base-sync status\` shows its latest`);
}

/** Every readable run of a branch, in whichever worktree it was made. */
export function readRunsOfBranch({ disk, repository }: Store, branch: string): Run[] {
  const root = dirname(runsDirectory(repository));
  return disk
    .list(root)
    .filter((name) => disk.stat(join(root, name))?.kind === 'directory')
    .flatMap((worktree) => disk.list(join(root, worktree)).map((id) => join(root, worktree, id, 'run.json')))
    .flatMap((path) => new RecordFile(disk, path, runSchema).readIfSound() ?? [])
    .filter((run) => run.branch === branch);
}

function runsDirectory(repository: Repository): string {
  return recordsDirectory(repository, 'base-sync');
}
