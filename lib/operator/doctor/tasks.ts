import { readAccount } from '../../recovery/ledger.ts';
import { standingFile } from '../../recovery/records.ts';
import { findOpenTransaction } from '../../relaunch/transaction.ts';
import { messageOf } from '../../system/errors.ts';
import { shellWord } from '../../system/text.ts';
import { holdFile, isReserved, reservationFile } from '../../task/custody.ts';
import type { Context } from '../../task/home.ts';
import { controlLock } from '../../task/locks.ts';
import { briefPath } from '../../task/paths.ts';
import { isLocalWorker, listTaskIds, loadRecord } from '../../task/task.ts';
import { countOf } from '../format.ts';
import type { Finding } from './finding.schema.ts';
import { ok, orElse, problem, warning } from './finding.ts';
import { examineFile, examineGrant, examineStoredRecords, examineWorktreeRecords } from './records.ts';

export function examineTasks(context: Context): Finding[] {
  const ids = listTaskIds(context);
  const records = ids.flatMap((id) => [...examineRecord(context, id), ...examineRecovery(context, id)]);
  const open = ids.flatMap((id) => (isReserved(context, id) ? examineTransaction(context, id) : []));
  return [
    ...orElse(
      [...records, ...examineGrant(context)],
      'records',
      `${countOf(ids.length, 'task')}, none damaged`,
    ),
    ...orElse(open, 'relaunch', 'none is open'),
  ];
}

function examineRecord(context: Context, id: string): Finding[] {
  const { disk, home } = context;
  try {
    const task = loadRecord(context, id);
    if (!isLocalWorker(task)) return [];
    const [worktree, brief] = [task.worktree, briefPath(home, id)];
    if (disk.realPath(worktree) === undefined)
      return [
        problem(
          'records',
          `the worktree of ${id}, ${worktree}, is gone`,
          `restore it, or: fm-custody retire ${id}`,
        ),
      ];
    const briefless = warning('records', `${id} has no brief to relaunch from`, `write ${brief}`);
    return [...(disk.realPath(brief) ? [] : [briefless]), ...examineWorktreeRecords(context, task)];
  } catch (error) {
    return [problem('records', messageOf(error), `mend the file, then: fm-custody meta validate ${id}`)];
  }
}

function examineRecovery(context: Context, id: string): Finding[] {
  const ledger = readAccount(context, id).problem;
  const ledgerFix = `restore it from a backup; until then it counts as spent, and only \`fm-control ${id} relaunch\` replaces the worker`;
  return [
    ...(ledger === undefined ? [] : [problem('records', ledger, ledgerFix)]),
    ...examineFile(standingFile(context, id), 'the next recovery works it out again'),
    ...examineFile(holdFile(context, id), 'do so once no tool is at work on the task'),
    ...examineStoredRecords(context, id),
  ];
}

function examineTransaction(context: Context, id: string): Finding {
  if (context.locks.isHeld(controlLock(context.home, id))) return ok('relaunch', `${id} is being relaunched`);
  const reservation = shellWord(reservationFile(context, id).path);
  const lost = (cause: string): Finding =>
    problem('relaunch', cause, `rm ${reservation}; fm-control ${id} relaunch --note "Carry on"`);
  try {
    const open = findOpenTransaction(context, id);
    if (open === undefined) return lost(`${id} is reserved for a relaunch whose journal is gone`);
    return problem(
      'relaunch',
      `the relaunch of ${id} was interrupted in the phase ${open.phase}`,
      `fm-control ${id} recover`,
    );
  } catch (error) {
    return lost(messageOf(error));
  }
}
