// Editing a task record for a shell script, without racing a relaunch or FirstMate's own writers.

import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { evidenceLocks, metaLock } from '../task/locks.ts';
import { formatMeta, type Meta, type MetaLine, metaLines } from '../task/meta.ts';
import { loadRecord, MAX_RECORD_BYTES, publishRecord, type Task } from '../task/task.ts';
import { isProcessKey } from './spawn/generation.ts';

const PLACE_KEY = /^(window|endpoint_task_id|worktree|project|backend|tasktmp|remote_host)$/;
// FirstMate's merge poll rejects a record with any other key after `pr=`.
const AFTER_PR_KEY = /^(pr|pr_head|x_\w+)$/;
// Every line of this key counts, not only the last.
const REPEATING_KEY = 'validation_claim_invalidation';

/** All of the assignments are made in one rename, or none is. */
export function setValues(context: Context, id: string, assignments: readonly string[]): Promise<Task> {
  const lines = assignments.flatMap(parseAssignment);
  return context.locks.with([metaLock(context.home, id), ...evidenceLocks(context.home, id)], () => {
    const meta = lines.reduce(withLine, loadRecord(context, id).meta);
    if (formatMeta(meta).length > MAX_RECORD_BYTES)
      throw badAssignment('the record would pass its limit of 1 MiB');
    return publishRecord(context, id, meta);
  });
}

/** Every other line keeps its bytes and its order. */
export function withLine(meta: Meta, line: MetaLine): Meta {
  const current = meta.findLastIndex(({ key }) => key === line.key);
  if (current >= 0 && line.key !== REPEATING_KEY) return meta.with(current, line);
  const pr = AFTER_PR_KEY.test(line.key) ? -1 : meta.findIndex(({ key }) => key === 'pr');
  return meta.toSpliced(pr > current ? pr : meta.length, 0, line);
}

function parseAssignment(text: string): MetaLine[] {
  const [, name, value = ''] = /^\s*([\w.-]+)\s*=(.*)$/s.exec(text) ?? [];
  const key = name?.toLowerCase();
  if (key === undefined) throw badAssignment(`${JSON.stringify(text.slice(0, 80))} is not key=value`);
  if (/\p{Cc}/u.test(value.trim())) throw badAssignment(`the value of ${key} holds a control character`);
  if (isProcessKey(key) || PLACE_KEY.test(key))
    throw badAssignment(
      `${key} says which worker and worktree are the task's, so only a spawn or relaunch sets it`,
    );
  return metaLines({ [key]: value.trim() });
}

function badAssignment(problem: string): Refusal {
  return new Refusal('bad-assignment', `${problem}; nothing was changed`);
}
