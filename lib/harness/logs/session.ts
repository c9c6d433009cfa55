// Which of an agent's logs belong to a task's present generation, and what they say together.
import type { Environment } from '../../system/system.ts';
import type { Context } from '../../task/home.ts';
import { metaValue, parseMeta } from '../../task/meta.ts';
import { realWorktree, type Task } from '../../task/task.ts';
import { type LogFinder, type LoggedTurns, readLoggedTurns, type TurnLog } from './turn-log.ts';

export interface Session extends Pick<LoggedTurns, 'state' | 'cancels'> {
  /** Changes whenever a turn opens or closes. Empty before the first. */
  readonly mark: string;
  /** In any of its logs, even one that has long been silent. */
  readonly hasOpenTurn: boolean;
}

const searches = new WeakMap<Context, Map<string, LogFinder>>();

/**
 * For a look at a whole fleet: until this is called again, each root is searched once for this context. A session
 * that begins meanwhile is missed, so nothing that stops a worker may use it.
 */
export function shareLogSearches(context: Context): void {
  searches.set(context, new Map());
}

/** For a launch, after the last worker has stopped: whatever is written later is the new one's. */
export function noteSession(context: Context, format: TurnLog, task: Task, env: Environment): void {
  const { disk, home } = context;
  const root = format.root(env);
  const worktree = realWorktree(context, task);
  const details = format.describe?.(format.search(disk, root)(worktree), task.generation) ?? [];
  const lines = [`${format.rootKey}=${root}`, `workspace_root=${worktree}`, ...details];
  disk.replace(format.note(home, task.id), `${lines.join('\n')}\n`);
}

/** A nested agent that was killed leaves its turn open for ever. So `busy` takes the log that was written last. */
export function readSession(context: Context, format: TurnLog, task: Task): Session {
  const logs = currentLogs(context, format, task)
    .map(({ path, modifiedMs }) => ({ modifiedMs, ...readLoggedTurns(context.disk, format, path) }))
    .filter(({ events }) => events > 0);
  const [latest] = logs.toSorted((one, other) => other.modifiedMs - one.modifiedMs);
  const isClear = latest?.state === 'busy' || logs.every(({ state }) => state === 'idle');
  return {
    state: latest && isClear ? latest.state : 'unknown',
    hasOpenTurn: logs.some(({ state }) => state === 'busy'),
    cancels: logs.reduce((sum, { cancels }) => sum + cancels, 0),
    mark: logs.map(({ events }) => events).join('.'),
  };
}

function currentLogs(context: Context, format: TurnLog, task: Task): { path: string; modifiedMs: number }[] {
  const { disk, env, home } = context;
  const note = format.note(home, task.id);
  const noted = parseMeta(disk.read(note) ?? Buffer.alloc(0));
  const root = metaValue(noted, format.rootKey) || format.root(env);
  // FirstMate writes no note for some agents, but a generation's name starts with its time.
  const namedMs = Number(/^s(\d+)\./.exec(task.generation)?.[1] ?? 0) * 1000;
  const sinceMs = Math.max(disk.stat(note)?.modifiedMs ?? 0, namedMs);
  if (sinceMs === 0) return [];
  const find = searches.get(context)?.get(root) ?? format.search(disk, root);
  searches.get(context)?.set(root, find);
  return find(realWorktree(context, task))
    .toSorted()
    .map((path) => ({ path, modifiedMs: disk.stat(path)?.modifiedMs ?? 0 }))
    .filter(({ modifiedMs }) => modifiedMs > sinceMs);
}
