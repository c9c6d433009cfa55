// Keeps state/<id>.recovery/ from growing for ever. The ledger, and whatever a record still names, stay.
import { join } from 'node:path';
import { unless } from '../system/errors.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { readAccount } from './ledger.ts';
import { standingFile } from './records.ts';

const FOLDERS = ['snapshots', 'transactions', 'evidence', 'incidents'];
const FILES_KEPT = 50;

/** Call it under the task's lifecycle locks. While it is unknown what is still needed, everything is. */
export function pruneEvidence(context: Context, task: Task): void {
  const { disk, home } = context;
  const needed = findNeeded(context, task);
  if (needed === undefined) return;
  for (const folder of FOLDERS) {
    const directory = taskPath(home, task.id, 'recovery', folder);
    const spare = disk
      .list(directory)
      .filter((name) => !needed.has(name.replace(/\.(json|md|screen\.txt)$/, '')))
      .map((name) => join(directory, name))
      .map((path) => ({ path, writtenMs: disk.stat(path)?.modifiedMs ?? 0 }))
      .sort((one, other) => other.writtenMs - one.writtenMs);
    for (const { path } of spare.slice(FILES_KEPT)) unless(['EACCES', 'EPERM'], () => disk.remove(path));
  }
}

function findNeeded(context: Context, { id, meta }: Task): Set<string | null | undefined> | undefined {
  const { attempts, problem } = readAccount(context, id);
  const stored = standingFile(context, id).inspect();
  if (isReserved(context, id) || problem !== undefined || stored?.problem !== undefined) return undefined;
  return new Set([
    ...attempts.flatMap(({ tx, snapshot, incident }) => [tx, snapshot, incident.id]),
    stored?.value.snapshot,
    stored?.value.incident.id,
    metaValue(meta, 'control_relaunch_tx'),
  ]);
}
