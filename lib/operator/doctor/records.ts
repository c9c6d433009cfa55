// The stored records that nothing else in doctor reads. Some pass for absent when damaged, so only this names them.
import { summarizeSync } from '../../base-sync/store.ts';
import { grantFile } from '../../claims/authority.ts';
import { reservationRecord } from '../../claims/reservation.ts';
import type { RecordFile, Versioned } from '../../custody/record.ts';
import { ladderFile } from '../../inbox/stall.ts';
import { summarizeSweep } from '../../pr-sweep/sweep.ts';
import { incidentFile, lookFile, snapshotFile } from '../../recovery/records.ts';
import { transactionFile } from '../../relaunch/transaction.ts';
import { messageOf } from '../../system/errors.ts';
import { findRepository } from '../../system/git-directory.ts';
import { shellWord } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import { readTimeline } from '../../task/timeline.ts';
import { bindingFile } from '../../worker/binding.ts';
import type { Finding } from './finding.schema.ts';
import { problem } from './finding.ts';

const HISTORY = { incidents: incidentFile, snapshots: snapshotFile, transactions: transactionFile };

export function examineStoredRecords(context: Context, id: string): Finding[] {
  const { disk, home } = context;
  const recovery = taskPath(home, id, 'recovery');
  try {
    readTimeline(context, id);
    const history = Object.entries(HISTORY).flatMap(([folder, open]) =>
      disk
        .list(`${recovery}/${folder}`)
        .flatMap((name) => (name.endsWith('.json') ? open(context, id, name.slice(0, -'.json'.length)) : [])),
    );
    return [
      ...examineFile(bindingFile(context, id), `then, if it was ended on purpose: fm-control ${id} exit`),
      ...examineFile(ladderFile(context, id), 'its doorbells are counted afresh'),
      ...examineFile(lookFile(context, id), 'the watcher looks again'),
      ...examineFile(reservationRecord(context, { id }), 'do so once no relaunch is open'),
      ...history.flatMap((file) => examineFile(file, 'do so once no recovery or relaunch is open')),
    ];
  } catch (error) {
    const detail = `the history in ${recovery} cannot be read: ${messageOf(error)}`;
    return [problem('records', detail, `check the files and their permissions in ${recovery}`)];
  }
}

export function examineWorktreeRecords(context: Context, { id, worktree }: Task): Finding[] {
  const repository = findRepository(context.disk, worktree);
  const [sync, sweep] = repository
    ? [summarizeSync(context, repository), summarizeSweep(context, repository)]
    : [];
  const damaged = (what: string, fix: string): Finding =>
    problem('records', `the record of the ${what} of ${id} is damaged`, fix);
  return [
    ...(sync?.status === 'damaged' ? [damaged('base synchronization', sync.next_action)] : []),
    ...(sweep?.phase === 'damaged' ? [damaged('sweep', sweep.resume)] : []),
  ];
}

export function examineGrant(context: Context): Finding[] {
  return examineFile(grantFile(context), 'it grants nothing; fm-custody service grants again');
}

/** For a record that can be spared. */
export function examineFile(file: Pick<RecordFile<Versioned>, 'path' | 'inspect'>, note: string): Finding[] {
  const damage = file.inspect()?.problem;
  if (damage === undefined) return [];
  return [
    problem('records', `${file.path} is damaged: ${damage}`, `rm -r ${shellWord(file.path)}  # ${note}`),
  ];
}
