// All that is known of pi-pr. Its records, versions 1 and 2, are given our shape as they are imported. They keep
// their version only while they owe checks: pi-pr ran those last, and we run them before the push.
import { resolve } from 'node:path';
import { RecordFile } from '../custody/record.ts';
import { sha256 } from '../system/text.ts';
import { checkOptions, isSameChecks, passChecks } from './checks.ts';
import { type AttemptState, type CheckList, type SweepRecord, sweepRecordSchema } from './record.schema.ts';
import { findFlaw, isUncertain, project } from './record.ts';
import { NEW_INVOCATION, SweepRefusal } from './refusal.ts';
import {
  completeImport,
  findSweep,
  MAX_SWEEP_BYTES,
  readSettled,
  requireKnownVersion,
  type Sweep,
  type SweepPlace,
  type VerbResult,
  worktreeOf,
} from './sweep.ts';

type Stored = Partial<SweepRecord> & { approved?: unknown; approvalGeneration?: unknown };

/** A second import would bring back attempts that have since been made. */
export function importRecord(place: SweepPlace, file: string): VerbResult {
  if (findSweep(place))
    throw new SweepRefusal('sweep-open', 'this worktree already has an open sweep; nothing was imported');
  const record = readSource(place, resolve(place.cwd, file));
  const settled = { ...readSettled(place), importing: sha256(JSON.stringify(record)) };
  if (settled.imports.includes(settled.importing))
    throw new SweepRefusal('already-imported', `${file} has been imported before; nothing was changed`);
  place.files.settled.write(settled);
  place.files.record.write(record);
  place.files.settled.write(completeImport(settled));
  return { message: `Imported a record of version ${record.version}. ${file} was left as it is.` };
}

function readSource({ disk, repository }: SweepPlace, path: string): SweepRecord {
  const options = { maxBytes: MAX_SWEEP_BYTES, upgrade: fillIn };
  const file = new RecordFile(disk, disk.realPath(path) ?? path, sweepRecordSchema, options);
  const found = file.inspect() ?? { problem: 'there is no such file' };
  const problem = found.problem === undefined ? findFlaw(found.value, worktreeOf(repository)) : found.problem;
  if (found.problem === undefined && problem === undefined) return found.value;
  throw new SweepRefusal('bad-import', `${path} was not imported: ${problem}`);
}

function fillIn(stored: unknown): unknown {
  requireKnownVersion(stored);
  const { approved: _approved, approvalGeneration: _generation, ...record } = (stored ?? {}) as Stored;
  const { version, attempts } = record;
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

/** The last step of an import, which waits for `resume` to learn whether a push had arrived. */
export function settleImport(record: SweepRecord): SweepRecord {
  if (record.version === 3) return record;
  if (record.publicationHead === null)
    return { ...record, version: 3, workflow: 'fm-pr-sweep', validation: null };
  // pi-pr may have expected fewer threads to be resolved than we do.
  return record.projection === null ? record : project(record);
}

export function requireImported({ version }: SweepRecord): void {
  if (version === 3)
    throw new SweepRefusal('bad-option', 'finalize takes --check only for a sweep that pi-pr published');
}

export function owesChecks({ version, attempts }: SweepRecord): boolean {
  return version < 3 && attempts.finalize.state !== 'applied';
}

export function needsCheckList(record: SweepRecord): boolean {
  const { state, checks } = record.attempts.finalize;
  return owesChecks(record) && state === 'none' && checks.length === 0;
}

export async function passOwedChecks(sweep: Sweep, given: CheckList): Promise<void> {
  const { attempts, publicationHead, original } = sweep.journal.state;
  const saved = attempts.finalize;
  const isOpenToChoice = saved.state === 'none' && given.length > 0;
  if (!isOpenToChoice && given.length > 0 && !isSameChecks(given, saved.checks)) {
    const message = `only the saved checks may be tried again:${checkOptions(saved.checks) || ' none'}`;
    throw new SweepRefusal('checks-saved', message);
  }
  const checks = isOpenToChoice ? given : saved.checks;
  const save = (state: AttemptState): void =>
    void sweep.journal.store({ attempts: { ...attempts, finalize: { state, checks } } });
  try {
    await passChecks(sweep, {
      head: publicationHead ?? original.head,
      checks,
      repair: NEW_INVOCATION,
      isInDoubt: isUncertain(saved),
      onStart: () => save('attempting'),
    });
  } catch (error) {
    if (error instanceof SweepRefusal && error.code === 'check-failed') save('blocked');
    if (error instanceof SweepRefusal && error.code === 'check-unknown') save('unknown');
    throw error;
  }
  save('applied');
}
