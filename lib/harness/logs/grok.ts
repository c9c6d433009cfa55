import { join } from 'node:path';
import { type Disk, readLine } from '../../system/disk.ts';
import { taskPath } from '../../task/paths.ts';
import type { TurnEvent, TurnLog } from './turn-log.ts';

const LONGEST_NAME = 255;

export const grokLog: TurnLog = {
  note: (home, id) => taskPath(home, id, 'launch', 'grok-session'),
  rootKey: 'sessions_root',
  root: ({ GROK_HOME, HOME = '' }) => join(GROK_HOME || join(HOME, '.grok'), 'sessions'),
  search: (disk, root) => (worktree) =>
    groupsOf(disk, root, worktree).flatMap((group) =>
      disk
        .list(join(root, group))
        .filter((name) => !name.includes('.'))
        .map((session) => join(root, group, session, 'events.jsonl')),
    ),
  hints: ['"turn_started"', '"turn_ended"'],
  eventOf({ type, outcome }): TurnEvent | undefined {
    if (type === 'turn_started') return { kind: 'open' };
    return type === 'turn_ended' ? { kind: outcome === 'cancelled' ? 'cancel' : 'close' } : undefined;
  },
  showsCancels: true,
};

/** A group is named by its path, percent-encoded. One whose name would be too long holds the path in a file. */
function groupsOf(disk: Disk, root: string, worktree: string): string[] {
  const name = encodeURIComponent(worktree).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  if (name.length <= LONGEST_NAME) return [name];
  return disk.list(root).filter((group) => readLine(disk, join(root, group, '.cwd')) === worktree);
}
