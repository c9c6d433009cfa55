// For an agent that takes no hooks: which of its logs belong to a task's present generation, and what they say together.
import { basename, dirname } from 'node:path';
import type { Environment } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import { metaValue, parseMeta } from '../task/meta.ts';
import { realWorktree, type Task } from '../task/task.ts';
import { type History, type LogFormat, NO_HISTORY, readHistory } from './events.ts';
import type { LogFinder, LogStore } from './kind.ts';

const searches = new WeakMap<Context, Map<string, LogFinder>>();

/**
 * For a look at a whole fleet: until this is called again, each root is searched once for this context. A session
 * that begins meanwhile is missed, so nothing that stops a worker may use it.
 */
export function shareLogSearches(context: Context): void {
  searches.set(context, new Map());
}

/** For a launch, after the last worker has stopped: whatever is written later is the new one's. */
export function noteSession(context: Context, store: LogStore, task: Task, env: Environment): void {
  const { disk, home } = context;
  const root = store.root(env);
  const worktree = realWorktree(context, task);
  const details = store.describe?.(store.search(disk, root)(worktree), task.generation) ?? [];
  const lines = [`${store.rootKey}=${root}`, `workspace_root=${worktree}`, ...details];
  disk.replace(store.note(home, task.id), `${lines.join('\n')}\n`);
}

export interface Logs {
  /** The log that was written last. Its state is unknown if that is idle and another is not. */
  readonly latest: History;
  /** Changes with the mark of any of them. */
  readonly mark: string;
  /** In any of them, even one that has long been silent, as a nested agent's is once it has been killed. */
  readonly hasOpenTurn: boolean;
}

export function readLogs(context: Context, store: LogStore, format: LogFormat, task: Task): Logs {
  const logs = currentLogs(context, store, task)
    .map((log) => ({ ...log, history: readHistory(context.disk, format, log.path, log.sinceMs) }))
    .filter(({ history }) => history.hasEvents);
  const [last] = logs.toSorted((one, other) => other.modifiedMs - one.modifiedMs);
  if (last === undefined) return { latest: NO_HISTORY, mark: '', hasOpenTurn: false };
  const { history, path } = last;
  const isClear = history.state === 'busy' || logs.every((log) => log.history.state === 'idle');
  return {
    latest: {
      ...history,
      state: isClear ? history.state : 'unknown',
      session: { id: basename(store.sessionFolder?.(path) ?? dirname(path)), log: path },
    },
    mark: logs.map((log) => log.history.mark).join('.'),
    hasOpenTurn: logs.some((log) => log.history.state === 'busy'),
  };
}

function currentLogs(
  context: Context,
  store: LogStore,
  task: Task,
): { path: string; modifiedMs: number; sinceMs: number }[] {
  const { disk, env, home } = context;
  const note = store.note(home, task.id);
  const noted = parseMeta(disk.read(note) ?? Buffer.alloc(0));
  const root = metaValue(noted, store.rootKey) || store.root(env);
  // FirstMate writes no note for some agents, but a generation's name starts with its time.
  const namedMs = Number(/^s(\d+)\./.exec(task.generation)?.[1] ?? 0) * 1000;
  const sinceMs = Math.max(disk.stat(note)?.modifiedMs ?? 0, namedMs);
  if (sinceMs === 0) return [];
  const find = searches.get(context)?.get(root) ?? store.search(disk, root);
  searches.get(context)?.set(root, find);
  return find(realWorktree(context, task))
    .toSorted()
    .map((path) => ({ path, sinceMs, modifiedMs: disk.stat(path)?.modifiedMs ?? 0 }))
    .filter(({ modifiedMs }) => modifiedMs > sinceMs);
}
