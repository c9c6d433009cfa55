// A worktree's sweep files: the open sweep, its invocation, and what finished sweeps leave for the next.

import { join } from 'node:path';
import { damagedRecord, Journal, RecordFile } from '../custody/record.ts';
import { recordsDirectory, worktreeId } from '../custody/repository.ts';
import type { Disk } from '../system/disk.ts';
import type { Repository } from '../system/git.ts';
import type { System } from '../system/system.ts';
import { shellCommand } from '../system/text.ts';
import type { Feedback, Item } from './feedback.schema.ts';
import { idsOfBlocked } from './projection.ts';
import {
  type Announced,
  announcedSchema,
  type Invocation,
  invocationSchema,
  type Settled,
  type SweepRecord,
  settledSchema,
  sweepRecordSchema,
} from './record.schema.ts';
import { digestOf, findFlaw, isOpenThread, listItems } from './record.ts';
import type { SweepSummary } from './report.schema.ts';
import type { SweepPlace } from './sweep.ts';

export interface SweepFiles {
  readonly record: RecordFile<SweepRecord>;
  readonly invocation: RecordFile<Invocation>;
  readonly settled: RecordFile<Settled>;
  readonly announced: RecordFile<Announced>;
}

export const MAX_SWEEP_BYTES = 1024 * 1024;

export function sweepFiles(disk: Disk, repository: Repository): SweepFiles {
  const directory = recordsDirectory(repository, 'pr-sweep');
  return {
    record: new RecordFile(disk, join(directory, 'state.json'), sweepRecordSchema, {
      maxBytes: MAX_SWEEP_BYTES,
      upgrade: requireKnownVersion,
    }),
    invocation: new RecordFile(disk, join(directory, 'invocation.json'), invocationSchema),
    settled: new RecordFile(disk, join(directory, 'settled.json'), settledSchema),
    announced: new RecordFile(disk, join(directory, 'announced.json'), announcedSchema, { durable: false }),
  };
}

export function requireKnownVersion(stored: unknown): unknown {
  const { version } = (stored ?? {}) as Partial<SweepRecord>;
  if (version === undefined || [1, 2, 3].includes(version)) return stored;
  throw new Error(`its version, ${JSON.stringify(version)}, is not supported`);
}

/** Undefined if no sweep is open. A record that cannot be trusted is refused by name. */
export function openJournal({ files, repository }: SweepPlace): Journal<SweepRecord> | undefined {
  const journal = Journal.resume(files.record);
  const flaw = journal && findFlaw(journal.state, worktreeOf(repository));
  if (flaw === undefined) return journal;
  throw damagedRecord(files.record.path, flaw);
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

export function readSettled({ files }: SweepPlace): Settled {
  return files.settled.read() ?? { version: 1, items: [], imports: [], importing: null };
}

/** A thread that someone has reopened is unsettled again. */
export function findUnsettled(place: SweepPlace, snapshot: Feedback): Item[] {
  const settled = new Set(readSettled(place).items);
  return listItems(snapshot).filter((item) => isOpenThread(item) || !settled.has(digestOf(item)));
}

export function markSettled(place: SweepPlace, record: SweepRecord): void {
  const blocked = idsOfBlocked(record);
  const items = listItems(record.feedback.snapshot).filter(({ id }) => !blocked.has(id));
  place.files.settled.write({ ...completeImport(readSettled(place)), items: items.map(digestOf) });
}

/** An import that was killed after making its record is completed before that record goes. */
export function completeImport(settled: Settled): Settled {
  const { imports, importing } = settled;
  return importing === null ? settled : { ...settled, imports: [...imports, importing], importing: null };
}
