import { join } from 'node:path';
import { RecordFile } from '../custody/record.ts';
import { recordsDirectory } from '../custody/repository.ts';
import type { Disk } from '../system/disk.ts';
import type { Repository } from '../system/git.ts';
import {
  type Announced,
  announcedSchema,
  type Invocation,
  invocationSchema,
  type Settled,
  settledSchema,
} from './invocation.schema.ts';
import { type SweepRecord, sweepRecordSchema } from './record.schema.ts';

export interface SweepFiles {
  readonly record: RecordFile<SweepRecord>;
  readonly invocation: RecordFile<Invocation>;
  readonly settled: RecordFile<Settled>;
  readonly announced: RecordFile<Announced>;
}

export const MAX_RECORD_BYTES = 1024 * 1024;

export function sweepFiles(disk: Disk, repository: Repository): SweepFiles {
  const directory = recordsDirectory(repository, 'pr-sweep');
  return {
    record: recordFile(disk, join(directory, 'state.json')),
    invocation: new RecordFile(disk, join(directory, 'invocation.json'), invocationSchema),
    settled: new RecordFile(disk, join(directory, 'settled.json'), settledSchema),
    announced: new RecordFile(disk, join(directory, 'announced.json'), announcedSchema, { durable: false }),
  };
}

export function recordFile(disk: Disk, path: string): RecordFile<SweepRecord> {
  return new RecordFile(disk, path, sweepRecordSchema, { maxBytes: MAX_RECORD_BYTES, upgrade: fillIn });
}

type Stored = Partial<SweepRecord> & { approved?: unknown; approvalGeneration?: unknown };

/** Gives pi-pr's versions the fields that they may lack. The version stays, as it decides what a sweep owes. */
function fillIn(stored: unknown): unknown {
  const { approved: _approved, approvalGeneration: _generation, ...record } = (stored ?? {}) as Stored;
  const { version, attempts } = record;
  if (version === undefined) return stored;
  if (![1, 2, 3].includes(version))
    throw new Error(`its version, ${JSON.stringify(version)}, is not supported`);
  if (!Array.isArray(attempts?.resolutions)) return stored;
  if (version === 3)
    return { ...(stored as Stored), attempts: { ...attempts, commit: attempts.commit ?? null } };
  const defaults = { replyId: null, ...(version === 1 && { step: 'resolve', body: null }) };
  const resolutions = attempts.resolutions.map((attempt) => ({ ...defaults, ...attempt }));
  return {
    pendingScope: null,
    validation: null,
    ...record,
    attempts: { ...attempts, commit: attempts.commit ?? null, resolutions },
  };
}
