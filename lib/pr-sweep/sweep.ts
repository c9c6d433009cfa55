// What every verb works with: a worktree's open sweep, its invocation, and what finished sweeps left for the next.

import { dirname, join } from 'node:path';
import type { Workplace } from '../branch/workplace.ts';
import { damagedRecord, Journal, RecordFile } from '../custody/record.ts';
import { recordsDirectory, worktreeId } from '../custody/repository.ts';
import type { Disk } from '../system/disk.ts';
import type { Repository } from '../system/git.ts';
import type { RunOptions } from '../system/programs.ts';
import type { Reason } from '../system/reasons.ts';
import type { System } from '../system/system.ts';
import { shellCommand } from '../system/text.ts';
import { isFollowed } from '../task/following.ts';
import { collectFeedback, withholdOutsiders } from './collect.ts';
import {
  type Announced,
  announcedSchema,
  type Feedback,
  type Invocation,
  invocationSchema,
  type Settled,
  type SweepPhase,
  type SweepRecord,
  settledSchema,
  sweepRecordSchema,
} from './record.schema.ts';
import { findFlaw } from './record.ts';
import { type NextStep, SweepRefusal } from './refusal.ts';
import type { SweepReport, SweepSummary } from './report.schema.ts';
import type { Memory } from './standing.ts';

/** A worktree and its sweep files, for the length of one command. */
export interface SweepPlace extends Workplace {
  readonly files: SweepFiles;
  /** For a program that must keep a task's custody alive if we are killed. */
  readonly onGroup: RunOptions['onGroup'];
  /** Tells the caller the guard of this run, even if the command goes on to fail. */
  admit(runId: string): void;
}

export interface Sweep extends SweepPlace {
  readonly journal: Journal<SweepRecord>;
}

/** What a verb has to say, beyond where the sweep stands. */
export interface VerbResult {
  readonly message: string;
  /** In place of the usual next step. Null when there is nothing more to do. */
  readonly next?: NextStep | null;
  /** Another sweep would find nothing to do. */
  readonly isAllSettled?: boolean;
  readonly extra?: Partial<SweepReport>;
}

export interface SweepCommand {
  readonly verb: string;
  /** The options with which the caller named the worktree, to be repeated in the next command. */
  readonly where: readonly string[];
  readonly isReadOnly: boolean;
  /** The next command is `begin` or `finish`, in place of one of their single steps. */
  readonly usesShortcuts: boolean;
  run(place: SweepPlace): VerbResult | Promise<VerbResult>;
}

export interface SweepFiles {
  readonly record: RecordFile<SweepRecord>;
  readonly invocation: RecordFile<Invocation>;
  readonly settled: RecordFile<Settled>;
  readonly announced: RecordFile<Announced>;
}

export const MAX_SWEEP_BYTES = 1024 * 1024;

export function sweepFiles(disk: Disk, repository: Repository): SweepFiles {
  const path = (name: string): string => join(recordsDirectory(repository, 'pr-sweep'), name);
  const options = { maxBytes: MAX_SWEEP_BYTES, upgrade: requireKnownVersion };
  return {
    record: new RecordFile(disk, path('state.json'), sweepRecordSchema, options),
    invocation: new RecordFile(disk, path('invocation.json'), invocationSchema),
    settled: new RecordFile(disk, path('settled.json'), settledSchema),
    announced: new RecordFile(disk, path('announced.json'), announcedSchema, { durable: false }),
  };
}

export function requireKnownVersion(stored: unknown): unknown {
  const { version } = (stored ?? {}) as Partial<SweepRecord>;
  if (version === undefined || [1, 2, 3].includes(version)) return stored;
  throw new Error(`its version, ${JSON.stringify(version)}, is not supported`);
}

/** Undefined if no sweep is open. A record that cannot be trusted is refused by name. */
export function findSweep(place: SweepPlace): Sweep | undefined {
  const journal = Journal.resume(place.files.record);
  const flaw = journal && findFlaw(journal.state, worktreeOf(place.repository));
  if (flaw === undefined) return journal && { ...place, journal };
  throw damagedRecord(place.files.record.path, flaw);
}

/** The record, if the verb works in its phase. */
export function recordFor({ journal: { state } }: Sweep, verb: string, ...phases: SweepPhase[]): SweepRecord {
  if (phases.includes(state.phase)) return state;
  const rule = `${verb} works in the phase ${phases.join(' or ')}, and this sweep is in ${state.phase}`;
  throw new SweepRefusal('wrong-phase', `${rule}; nothing was changed`);
}

/** The world differs from the record, and only a person can say why. */
export function cannotGoOn(
  { files }: SweepPlace,
  code: Reason,
  reason: string,
  next?: NextStep,
): SweepRefusal {
  const { path } = files.record;
  const message = `${reason}; the sweep is kept as it was in ${path}`;
  return new SweepRefusal(code, message, { kind: 'person', path, next });
}

export function worktreeOf(repository: Repository): SweepRecord['worktree'] {
  return { id: worktreeId(repository), root: repository.topLevel };
}

/** For other tools: it takes no lock, uses no network and writes nothing. Undefined when no sweep is open. */
export function summarizeSweep(
  { disk }: Pick<System, 'disk'>,
  repository: Repository,
): SweepSummary | undefined {
  const found = sweepFiles(disk, repository).record.inspect();
  if (found === undefined) return undefined;
  const resume = shellCommand(['fm-pr-sweep', 'route', '-C', repository.topLevel]);
  if (found.problem !== undefined) return { phase: 'damaged', pull_request: null, resume };
  return { phase: found.value.phase, pull_request: found.value.authority.url, resume };
}

export function readSettled({ files }: Pick<SweepPlace, 'files'>): Settled {
  return files.settled.read() ?? { version: 1, items: [], imports: [], importing: null };
}

export function readMemory({ files }: Pick<SweepPlace, 'files'>): Memory {
  return {
    settled: new Set(readSettled({ files }).items),
    blocked: new Set(files.invocation.read()?.blocked),
  };
}

/** The feedback as this worktree's agent may see it. Nobody watches the agent of a followed task. */
export async function readFeedback(place: Workplace, link: Feedback['pullRequest']): Promise<Feedback> {
  const snapshot = await collectFeedback(place, link);
  const isUnattended = place.owner ? isFollowed(place.owner.task) : place.disk.stat(unattendedPath(place));
  return isUnattended ? withholdOutsiders(place, snapshot) : snapshot;
}

/** For a command that is run without the task's home, as its worker's may be. */
export function markUnattended(place: Workplace): void {
  const path = unattendedPath(place);
  if (place.disk.stat(path)) return;
  place.disk.makeDirectory(dirname(path));
  place.disk.touch(path);
}

function unattendedPath({ repository }: Workplace): string {
  return join(recordsDirectory(repository, 'pr-sweep'), 'unattended');
}

/** An import that was killed after making its record is completed before that record goes. */
export function completeImport(settled: Settled): Settled {
  const { imports, importing } = settled;
  return importing === null ? settled : { ...settled, imports: [...imports, importing], importing: null };
}
