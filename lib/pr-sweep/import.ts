import { resolve } from 'node:path';
import { worktreeId } from '../custody/repository.ts';
import { Refusal } from '../system/errors.ts';
import { sha256 } from '../system/text.ts';
import { type Desk, openJournal } from './desk.ts';
import { recordFile } from './files.ts';
import type { Result } from './perform.ts';
import type { SweepRecord } from './record.schema.ts';
import { findFlaw } from './record.ts';
import { completeImport, readSettled } from './settled.ts';

/** Copies in a record that pi-pr left. A second import would bring back attempts that have since been made. */
export function importRecord(desk: Desk, file: string): Result {
  if (openJournal(desk))
    throw new Refusal('sweep-open', 'this worktree already has an open sweep; nothing was imported');
  const record = readSource(desk, resolve(desk.cwd, file));
  const settled = { ...readSettled(desk), importing: sha256(JSON.stringify(record)) };
  if (settled.imports.includes(settled.importing))
    throw new Refusal('already-imported', `${file} has been imported before; nothing was changed`);
  desk.files.settled.write(settled);
  desk.files.record.write(record);
  desk.files.settled.write(completeImport(settled));
  return { message: `Imported a record of version ${record.version}. ${file} was left as it is.` };
}

function readSource({ disk, repository }: Desk, path: string): SweepRecord {
  const found = recordFile(disk, disk.realPath(path) ?? path).inspect() ?? {
    problem: 'there is no such file',
  };
  const worktree = { id: worktreeId(repository), root: repository.topLevel };
  const problem = found.problem === undefined ? findFlaw(found.value, worktree) : found.problem;
  if (found.problem === undefined && problem === undefined) return found.value;
  throw new Refusal('bad-import', `${path} was not imported: ${problem}`, 'usage');
}
