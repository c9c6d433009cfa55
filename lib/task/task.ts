// A task, as its record states it. Every read and write of a record is here, and checks it against its schema.

import { damagedRecord } from '../custody/record.ts';
import { Refusal } from '../system/errors.ts';
import { DEFAULT_TERMINAL, TERMINALS } from '../terminal/table.ts';
import type { Context } from './home.ts';
import { formatMeta, type Meta, metaValue, parseMeta, schemaProblem } from './meta.ts';
import { taskPath } from './paths.ts';

export interface Task {
  readonly id: string;
  readonly meta: Meta;
  readonly kind: string;
  readonly backend: string;
  readonly window: string;
  readonly worktree: string;
  readonly project: string;
  readonly harness: string;
  /** One incarnation of the worker. From before FirstMate had generations: its last relaunch, or empty. */
  readonly generation: string;
  /** How the record breaks its schema, if it does. What it says can still be shown. */
  readonly damage: string | undefined;
}

export const MAX_TASKS = 2000;
export const MAX_RECORD_BYTES = 1024 * 1024;

const TASK_ID = /^[A-Za-z0-9_-][A-Za-z0-9._-]{0,63}$/;

export function isTaskId(text: string): boolean {
  return TASK_ID.test(text);
}

export function requireTaskId(text: string): string {
  if (isTaskId(text)) return text;
  const rule = 'use 1 to 64 letters, digits, dots, dashes or underscores, and no dot first';
  throw new Refusal('bad-id', `invalid task id ${JSON.stringify(text.slice(0, 80))}: ${rule}`);
}

/** A task exists for as long as its record does. */
export function listTaskIds({ disk, home }: Context): string[] {
  return idsWith(disk.list(home.state), '.meta').sort();
}

/** The task ids among names in state/ that end in the suffix. */
export function idsWith(names: readonly string[], suffix: string): string[] {
  return names
    .flatMap((name) => (name.endsWith(suffix) ? name.slice(0, -suffix.length) : []))
    .filter(isTaskId);
}

/** Undefined if there is no such task. Only a record that cannot be read at all is refused: see `loadTask`. */
export function findTask({ disk, home, host }: Context, id: string): Task | undefined {
  const path = taskPath(home, id, 'meta');
  const found = disk.stat(path);
  if (found && found.kind !== 'file') throw damaged(path, 'it is not a regular file');
  if (found && found.size > MAX_RECORD_BYTES) throw damaged(path, 'it is larger than the limit of 1 MiB');
  const bytes = found && disk.read(path);
  if (bytes?.includes(0)) throw damaged(path, 'it holds NUL bytes; save it as UTF-8 text');
  const task = bytes && taskFrom(id, parseMeta(bytes));
  // A host that relaunches judges the name of its own backend, which may be newer than we are.
  if (!task?.damage || !host.relaunch || hasKnownTerminal(task)) return task;
  return { ...task, damage: schemaProblem(task.meta.filter(({ key }) => key !== 'backend')) };
}

/** The task that a user named, with a sound endpoint; otherwise a refusal that says what is wrong. */
export function loadTask(context: Context, id: string): Task {
  const task = findTask(context, requireTaskId(id));
  if (task === undefined) throw unknownTask(context, id);
  const problem = endpointProblem(task);
  if (problem !== undefined) throw damaged(taskPath(context.home, id, 'meta'), problem);
  return task;
}

/** As `loadTask`, but also FirstMate's records that are no local worker, and may have no endpoint. */
export function loadRecord(context: Context, id: string): Task {
  const task = findTask(context, requireTaskId(id));
  return task && !isLocalWorker(task) ? task : loadTask(context, id);
}

/** One rename, of a record that `loadRecord` will take. The caller holds the meta lock. */
export function publishRecord({ disk, home }: Context, id: string, meta: Meta): Task {
  const [task, path] = [taskFrom(id, meta), taskPath(home, id, 'meta')];
  const problem = isLocalWorker(task) ? endpointProblem(task) : undefined;
  if (problem !== undefined)
    throw new Refusal('record-damaged', `${path} was not changed, because it would be damaged: ${problem}`);
  disk.replace(path, formatMeta(meta), { durable: true });
  return task;
}

export function unknownTask({ home }: Context, id: string): Refusal {
  return new Refusal('unknown-task', `no task ${id} in ${home.directory}; \`fm-custody status\` lists them`);
}

export function taskFrom(id: string, meta: Meta): Task {
  return {
    id,
    meta,
    kind: metaValue(meta, 'kind').toLowerCase() || 'ship',
    backend: metaValue(meta, 'backend').toLowerCase() || DEFAULT_TERMINAL,
    window: metaValue(meta, 'window'),
    worktree: metaValue(meta, 'worktree'),
    project: metaValue(meta, 'project'),
    harness: metaValue(meta, 'harness').toLowerCase(),
    generation: metaValue(meta, 'spawn_gen') || metaValue(meta, 'control_relaunch_tx'),
    damage: schemaProblem(meta),
  };
}

/** The record spells a slot as its pool does, which may be through a link. Processes and agents see this path. */
export function realWorktree({ disk }: Pick<Context, 'disk'>, { worktree }: Task): string {
  return disk.realPath(worktree) ?? worktree;
}

/** Its terminal is one of ours. FirstMate's scripts have others. */
export function hasKnownTerminal({ backend }: Task): boolean {
  return TERMINALS.has(backend);
}

/** A ship or scout in one of our terminals on this machine: the only workers whose processes we can see. */
export function isLocalWorker(task: Task): boolean {
  return isWorkerHere(task) && hasKnownTerminal(task);
}

/** A ship or scout on this machine, in whatever terminal. */
export function isWorkerHere({ kind, meta }: Task): boolean {
  return (kind === 'ship' || kind === 'scout') && metaValue(meta, 'remote_host') === '';
}

/** Why the record cannot be trusted to name this task's own terminal and worktree, if it cannot. */
export function endpointProblem({ id, meta, backend, window, worktree, damage }: Task): string | undefined {
  if (damage !== undefined) return damage;
  if (window === '' || worktree === '') return 'it needs exactly one window= line and one worktree= line';
  if (meta.some(({ key, value }) => key === 'endpoint_task_id' && value !== id))
    return `its endpoint_task_id= is not ${id}`;
  const terminal = metaValue(meta, 'remote_host') === '' ? TERMINALS.get(backend) : undefined;
  return terminal?.placeProblem({ id, window, worktree });
}

function damaged(path: string, problem: string): Refusal {
  return damagedRecord(path, problem, 'refused');
}

export function temporaryDirectory({ id, meta }: Task): string {
  return metaValue(meta, 'tasktmp') || `/tmp/fm-${id}`;
}

/** The name by which wakes and markers know the task's terminal. Empty if it has none. */
export function targetOf({ backend, meta, window }: Task): string {
  return (backend === 'orca' && metaValue(meta, 'terminal')) || window;
}

/** Undefined too for a record that cannot be read. It is for a caller that reports those elsewhere. */
export function soundTask(context: Context, id: string): Task | undefined {
  try {
    return findTask(context, id);
  } catch {
    return undefined;
  }
}
