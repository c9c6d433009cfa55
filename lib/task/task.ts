import { isAbsolute } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Context } from './home.ts';
import { isTaskId, requireTaskId } from './id.ts';
import { type Meta, metaValue, parseMeta } from './meta.ts';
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
  /** One incarnation of the worker. Empty in a record from before FirstMate had generations. */
  readonly generation: string;
}

export const MAX_TASKS = 2000;
export const MAX_RECORD_BYTES = 1024 * 1024;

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

/** Undefined if there is no such task. The endpoint is not checked: see `loadTask`. */
/** The record spells a slot as its pool does, which may be through a link. Processes and agents see this path. */
export function realWorktree({ disk }: Pick<Context, 'disk'>, { worktree }: Task): string {
  return disk.realPath(worktree) ?? worktree;
}

export function findTask({ disk, home }: Context, id: string): Task | undefined {
  const path = taskPath(home, id, 'meta');
  const found = disk.stat(path);
  if (found && found.kind !== 'file') throw damaged(path, 'it is not a regular file');
  if (found && found.size > MAX_RECORD_BYTES) throw damaged(path, 'it is larger than the limit of 1 MiB');
  const bytes = found && disk.read(path);
  if (bytes?.includes(0)) throw damaged(path, 'it holds NUL bytes; save it as UTF-8 text');
  return bytes && taskFrom(id, parseMeta(bytes));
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

export function unknownTask({ home }: Context, id: string): Refusal {
  return new Refusal('unknown-task', `no task ${id} in ${home.directory}; \`fm-custody status\` lists them`);
}

export function taskFrom(id: string, meta: Meta): Task {
  return {
    id,
    meta,
    kind: metaValue(meta, 'kind').toLowerCase() || 'ship',
    backend: metaValue(meta, 'backend').toLowerCase() || 'tmux',
    window: metaValue(meta, 'window'),
    worktree: metaValue(meta, 'worktree'),
    project: metaValue(meta, 'project'),
    harness: metaValue(meta, 'harness').toLowerCase(),
    generation: metaValue(meta, 'spawn_gen'),
  };
}

/** A ship or scout on this machine's tmux: the only workers whose processes we can see. */
export function isLocalWorker({ kind, backend, meta }: Task): boolean {
  return (kind === 'ship' || kind === 'scout') && backend === 'tmux' && metaValue(meta, 'remote_host') === '';
}

/** Why the record cannot be trusted to name this task's own terminal and worktree, if it cannot. */
export function endpointProblem({ id, meta, backend, window, worktree }: Task): string | undefined {
  const count = (key: string): number => meta.filter((line) => line.key === key).length;
  for (const key of ['window', 'worktree', 'project']) {
    if (count(key) !== 1 || metaValue(meta, key) === '')
      return `it needs exactly one ${key}= line with a value`;
    if (/\p{Cc}/u.test(metaValue(meta, key))) return `its ${key}= line holds a control character`;
  }
  if (!isAbsolute(worktree)) return 'its worktree= is not an absolute path';
  if (count('backend') > 1) return 'it has more than one backend= line';
  if (!['tmux', 'herdr', 'zellij', 'orca', 'cmux'].includes(backend))
    return `its backend ${backend} is unknown`;
  const owners = count('endpoint_task_id');
  if (owners > 1 || (owners === 1 && metaValue(meta, 'endpoint_task_id') !== id)) {
    return `its endpoint_task_id= is not ${id}`;
  }
  const isLocalTmux = backend === 'tmux' && metaValue(meta, 'remote_host') === '';
  if (isLocalTmux && window.replace(/^[^:]+:/, ':') !== `:fm-${id}`)
    return `its window= is not <session>:fm-${id}`;
  return undefined;
}

function damaged(path: string, problem: string): Refusal {
  return new Refusal('record-damaged', `${path} is damaged and was left as it is: ${problem}`);
}
