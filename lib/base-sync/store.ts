// Runs are kept with the repository, by worktree, so that -C and --task find the same ones.
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Journal, RecordFile } from '../custody/record.ts';
import { recordsDirectory } from '../custody/repository.ts';
import { type Clock, timestamp } from '../system/clock.ts';
import type { Disk } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import { randomToken, type System } from '../system/system.ts';
import { messagesFor, reportOn } from './report.ts';
import { type Operation, type Run, runSchema, type SyncSummary } from './run.schema.ts';
import { operationOf, raiseStop, type StopCause, statusOf } from './state/run.ts';

export interface RunStore {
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

export function runFile({ disk, repository }: RunStore, id: string): RecordFile<Run> {
  return new RecordFile(disk, runPath(repository, id, 'run.json'), runSchema);
}

export function readLatestRun(store: RunStore): Run | undefined {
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
export function requireRun(store: RunStore, id: string | undefined): Run {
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
export function readRunsOfBranch({ disk, repository }: RunStore, branch: string): Run[] {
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

/** A run's journal. Each save is numbered, and carries the messages that it gives rise to. */
export class RunJournal {
  private readonly journal: Journal<Run>;

  constructor(
    private readonly place: RunStore & { readonly clock: Clock },
    id: string,
  ) {
    const journal = Journal.resume(runFile(place, id));
    if (journal === undefined) throw new Error(`the record of run ${id} has gone`);
    this.journal = journal;
  }

  get run(): Run {
    return this.journal.state;
  }

  /** Edits a copy and stores it in one durable save. An edit that changes nothing saves nothing. */
  save(edit: (run: Run, at: string) => void): void {
    const next = structuredClone(this.run);
    next.seq++;
    edit(next, timestamp(this.place.clock));
    if (isDeepStrictEqual({ ...next, seq: this.run.seq }, this.run)) return;
    next.status = statusOf(next);
    next.outbox.push(...messagesFor(this.run, next));
    this.journal.store(next);
  }

  /** For the pending one. */
  amendOperation(change: Partial<Operation>): void {
    this.save((run) => Object.assign(operationOf(run), change));
  }

  stop(cause: StopCause): void {
    this.save((run, at) => raiseStop(run, cause, at));
  }
}

/**
 * A worktree's latest run in brief, or undefined if it has none. It takes no lock, starts no program and
 * writes nothing. A damaged record is a status, so that it cannot take a view of many tasks down.
 */
export function summarizeSync(
  { disk }: Pick<System, 'disk'>,
  repository: Repository,
): SyncSummary | undefined {
  try {
    const run = readLatestRun({ disk, repository });
    if (run === undefined) return undefined;
    const { status, episode, used, limit, lifetime, next_action } = reportOn(run);
    return { run: run.id, status, episode, used, limit, lifetime, next_action };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const noCounts = { episode: null, used: null, limit: null, lifetime: null };
    return { run: null, status: 'damaged', ...noCounts, next_action: error.message };
  }
}
