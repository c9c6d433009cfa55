// What every process of a worker inherits, and no other has. It travels three ways, as each is lost somewhere:
//   a variable        passes through nearly everything, but macOS hides it and a new process title overwrites it
//   an entry of PATH  is all that tmux hands from its client to a new pane
//   an open file      shows in /proc and lsof whatever the environment, until some parent closes it
import { readLine } from '../system/disk.ts';
import { MARK_DIRECTORY, type ProcessDetails } from '../system/processes.ts';
import { findOnPath, randomToken } from '../system/system.ts';
import { sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';

export interface Mark {
  readonly token: string;
  /** Its real path. Only a worker has it open for writing. */
  readonly file: string;
}

// Node closes descriptors up to 15 for its children, and dash can open none above 9.
const TAKE_MARK = `exec 97>>"$0"; export FM_TASK_MARK="$1" PATH="$PATH:${MARK_DIRECTORY}$1"; shift; exec "$@"`;

/** A command that takes the task's mark, and then becomes the given one. */
export function withMark(context: Context, task: Task, argv: readonly string[]): string[] {
  const { disk, home } = context;
  const path = taskPath(home, task.id, 'launch', 'mark');
  if (!disk.stat(path)) disk.create(path, `${randomToken(context, 24)}\n`);
  const { file = path, token = '' } = readMark(context, task) ?? {};
  // With -p, bash runs no start-up file that the environment names.
  return [findOnPath(disk, '/bin:/usr/bin', 'bash') ?? '/bin/sh', '-pc', TAKE_MARK, file, token, ...argv];
}

/** The inode keeps the mark in a home that is moved, and changes it in a copy. */
export function readMark({ disk, home }: Context, { id }: Task): Mark | undefined {
  const file = disk.realPath(taskPath(home, id, 'launch', 'mark'));
  if (file === undefined) return undefined;
  const token = sha256(`${readLine(disk, file).slice(0, 24)} ${disk.stat(file)?.inode}`).slice(0, 24);
  return { token, file };
}

/** Whose the process says that it is. PATH comes first: in a pane, the variable is the server's. */
export function tokenOf(details: ProcessDetails): string | undefined {
  return tokenInPath(details) ?? (details.environment.get('FM_TASK_MARK') || undefined);
}

export function tokenInPath({ environment }: ProcessDetails): string | undefined {
  const entries = environment.get('PATH')?.split(':');
  return entries?.findLast((entry) => entry.startsWith(MARK_DIRECTORY))?.slice(MARK_DIRECTORY.length);
}

export function bearsMark(details: ProcessDetails, { token, file }: Mark): boolean {
  return tokenOf(details) === token || details.files.some(({ path, writable }) => writable && path === file);
}
