import { join } from 'node:path';
import { groupBy } from '../../system/group.ts';
import { parseJson } from '../../system/text.ts';
import { taskPath } from '../../task/paths.ts';
import type { LogFinder, TurnEvent, TurnLog } from './turn-log.ts';

export const kimiLog: TurnLog = {
  note: (home, id) => taskPath(home, id, 'launch', 'kimi-session'),
  rootKey: 'kimi_home',
  root: ({ KIMI_CODE_HOME, HOME = '' }) => KIMI_CODE_HOME || join(HOME, '.kimi-code'),
  search(disk, root): LogFinder {
    const entries = `${disk.read(join(root, 'session_index.jsonl'))}`.split('\n').map(parseJson);
    const sessions = groupBy(entries, (entry) => entry?.workDir);
    return (worktree) => [
      ...new Set(sessions.get(worktree)?.map(({ sessionDir }) => `${sessionDir}/agents/main/wire.jsonl`)),
    ];
  },
  hints: ['"turn.prompt"', '"turn.ended"'],
  eventOf({ type, turnId, reason }): TurnEvent | undefined {
    // A release that does not number its turns may never close them.
    if (turnId === undefined) return undefined;
    if (type === 'turn.prompt') return { kind: 'open' };
    return type === 'turn.ended' ? { kind: reason === 'cancelled' ? 'cancel' : 'close' } : undefined;
  },
  showsCancels: true,
};
