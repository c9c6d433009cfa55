// Which of an agent's logs belong to a task's present generation, and what they say together.
import type { Environment } from '../../system/system.ts';
import type { Context } from '../../task/home.ts';
import { metaValue, parseMeta } from '../../task/meta.ts';
import type { Task } from '../../task/task.ts';
import { type LoggedTurns, readLoggedTurns, type TurnLog } from './turn-log.ts';

export interface Session extends Pick<LoggedTurns, 'state' | 'cancels'> {
  /** Changes whenever a turn opens or closes. Empty before the first. */
  readonly mark: string;
}

/** For a launch, after the last worker has stopped: whatever is written later is the new one's. */
export function noteSession({ disk, home }: Context, format: TurnLog, task: Task, env: Environment): void {
  const root = format.root(env);
  const worktree = disk.realPath(task.worktree) ?? task.worktree;
  const details = format.describe?.(format.find(disk, root, worktree), task.generation) ?? [];
  const lines = [`${format.rootKey}=${root}`, `workspace_root=${worktree}`, ...details];
  disk.replace(format.note(home, task.id), `${lines.join('\n')}\n`);
}

/** Of several logs, one may be that of a nested agent that was killed in a turn. So only a lone one is `busy`. */
export function readSession(context: Context, format: TurnLog, task: Task): Session {
  const logs = currentLogs(context, format, task)
    .map((path) => readLoggedTurns(context.disk, format, path))
    .filter(({ events }) => events > 0);
  const [first] = logs;
  const isClear = logs.length === 1 || logs.every(({ state }) => state === 'idle');
  return {
    state: first && isClear ? first.state : 'unknown',
    cancels: logs.reduce((sum, { cancels }) => sum + cancels, 0),
    mark: logs.map(({ events }) => events).join('.'),
  };
}

function currentLogs({ disk, env, home }: Context, format: TurnLog, task: Task): string[] {
  const note = format.note(home, task.id);
  const noted = parseMeta(disk.read(note) ?? Buffer.alloc(0));
  const root = metaValue(noted, format.rootKey) || format.root(env);
  // FirstMate writes no note for some agents, but a generation's name starts with its time.
  const namedMs = Number(/^s(\d+)\./.exec(task.generation)?.[1] ?? 0) * 1000;
  const sinceMs = Math.max(disk.stat(note)?.modifiedMs ?? 0, namedMs);
  if (sinceMs === 0) return [];
  return format
    .find(disk, root, disk.realPath(task.worktree) ?? task.worktree)
    .filter((path) => (disk.stat(path)?.modifiedMs ?? 0) > sinceMs)
    .sort();
}
