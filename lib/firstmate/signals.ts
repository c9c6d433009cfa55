import { basename, join } from 'node:path';
import type { FileInfo } from '../system/disk.ts';
import { readLine } from '../system/disk.ts';
import type { Context } from '../task/home.ts';
import type { HostLogs, HostSignals } from '../task/host.ts';
import { taskPath } from '../task/paths.ts';
import { exactTime, seenPath } from '../task/seen.ts';
import type { Task } from '../task/task.ts';
import { realWorktree, temporaryDirectory } from '../task/task.ts';
import { isFork } from './scripts.ts';
import { hasTurnEndHook } from './worktree-hooks.ts';

export const SIGNALS: HostSignals = {
  turnEndsCarryGeneration: isFork,
  marksTurnEnds: hasTurnEndHook,
  findLogs: findSessionLogs,
  signature: (context, found) =>
    isFork(context) ? `${found.inode}:${found.size}:${exactTime(found)}` : undefined,
  noteSeen(context, marker, { size, device, inode }): void {
    if (isFork(context)) context.disk.replace(`${marker}.offset`, `${size}@${device}:${inode}`);
  },
};

/** How many bytes of a status log the fork has dealt with. A replaced or shortened log starts again. */
export function seenOffset(context: Context, name: string, found: FileInfo): number {
  const offset = recordedOffset(context, seenPath(context, name), found);
  return offset <= found.size ? offset : 0;
}

function recordedOffset(context: Context, path: string, found: FileInfo): number {
  const fields = readLine(context.disk, path).split(':');
  const [, offset, identity] = /^(\d+)@(.+)$/.exec(readLine(context.disk, `${path}.offset`)) ?? [];
  if (identity !== undefined) return identity === `${found.device}:${found.inode}` ? Number(offset) : 0;
  return fields[0] === String(found.inode) ? Number(fields[1]) : 0;
}

// A worker that FirstMate launched has none of our hooks. Theirs say when a run begins and ends, and the agent's own
// log says whether a model was called in it.

interface Keeper {
  /** Its hooks also report a run that calls no model, so only the log counts. */
  readonly isOnlyWitness: boolean;
  logsOf(context: Context, task: Task, sinceMs: number): string[];
}

const HEADER_BYTES = 8192;

const KEEPERS: Readonly<Record<string, Keeper>> = {
  claude: {
    isOnlyWitness: false,
    logsOf(context, task, sinceMs): string[] {
      const { CLAUDE_CONFIG_DIR: root, HOME = '/' } = context.env;
      const folder = realWorktree(context, task).replace(/[^A-Za-z0-9]/g, '-');
      return logsIn(context, join(root || join(HOME, '.claude'), 'projects', folder), sinceMs);
    },
  },
  omp: { isOnlyWitness: true, logsOf: (...given) => sessionsUnder('.omp', ...given) },
  pi: { isOnlyWitness: true, logsOf: (...given) => sessionsUnder('.pi', ...given) },
};

/** Undefined unless a log has been written since their hooks were armed. */
function findSessionLogs(context: Context, task: Task): HostLogs | undefined {
  const keeper = Object.hasOwn(KEEPERS, task.harness) ? KEEPERS[task.harness] : undefined;
  const sinceMs = keeper && context.disk.stat(taskPath(context.home, task.id, 'busy-gen'))?.modifiedMs;
  if (keeper === undefined || sinceMs === undefined) return undefined;
  const paths = keeper.logsOf(context, task, sinceMs);
  return paths.length > 0 ? { isOnlyWitness: keeper.isOnlyWitness, paths } : undefined;
}

/** A folder's name is made from the directory in several ways, so each log's own header has to name the worktree. */
function sessionsUnder(folder: string, context: Context, task: Task, sinceMs: number): string[] {
  const { disk, env } = context;
  const worktree = realWorktree(context, task);
  const root = join(env.PI_CODING_AGENT_DIR || join(env.HOME ?? '/', folder, 'agent'), 'sessions');
  const likely = disk.list(root).filter((name) => name.includes(basename(worktree)));
  return [join(temporaryDirectory(task), 'omp-sessions'), ...likely.map((name) => join(root, name))]
    .flatMap((directory) => logsIn(context, directory, sinceMs))
    .filter((path) => disk.readRange(path, 0, HEADER_BYTES)?.includes(`"cwd":${JSON.stringify(worktree)}`));
}

/** The one that was written last comes last. */
function logsIn({ disk }: Context, directory: string, sinceMs: number): string[] {
  return disk
    .list(directory)
    .filter((name) => name.endsWith('.jsonl'))
    .map((name) => ({
      path: join(directory, name),
      writtenMs: disk.stat(join(directory, name))?.modifiedMs ?? 0,
    }))
    .filter(({ writtenMs }) => writtenMs > sinceMs)
    .sort((one, other) => one.writtenMs - other.writtenMs)
    .map(({ path }) => path);
}
