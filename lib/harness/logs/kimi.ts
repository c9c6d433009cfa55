import { join } from 'node:path';
import { parseJson } from '../../system/text.ts';
import { taskPath } from '../../task/paths.ts';
import type { TurnEvent, TurnLog } from './turn-log.ts';

export const kimiLog: TurnLog = {
  note: (home, id) => taskPath(home, id, 'launch', 'kimi-session'),
  rootKey: 'kimi_home',
  root: ({ KIMI_CODE_HOME, HOME = '' }) => KIMI_CODE_HOME || join(HOME, '.kimi-code'),
  find(disk, root, worktree): string[] {
    const quoted = JSON.stringify(worktree);
    const sessions = `${disk.read(join(root, 'session_index.jsonl'))}`
      .split('\n')
      .filter((line) => line.includes(quoted))
      .map(parseJson)
      .filter((entry) => entry?.workDir === worktree);
    return [...new Set(sessions.map(({ sessionDir }) => `${sessionDir}/agents/main/wire.jsonl`))];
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
