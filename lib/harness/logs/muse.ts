import { join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import { groupBy } from '../../system/group.ts';
import { parseJson } from '../../system/text.ts';
import type { LogFinder, TurnEvent, TurnLog } from './turn-log.ts';

const FIRST_LINE_BYTES = 64 * 1024;
const workspaces = new Map<string, string>();

export const museLog: TurnLog = {
  note: (home, id) => join(home.state, `${id}.muse-session`),
  rootKey: 'sessions_root',
  root: ({ XDG_DATA_HOME, HOME = '' }) => join(XDG_DATA_HOME || join(HOME, '.local/share'), 'muse/sessions'),
  search(disk, root): LogFinder {
    const below = (directories: string[]): string[] =>
      directories.flatMap((directory) => disk.list(directory).map((name) => `${directory}/${name}`));
    // Year, month, day and session. A subagent's log lies deeper.
    const paths = below(below(below(below([root])))).map((session) => `${session}/session.jsonl`);
    const logs = groupBy(paths, (path) => workspaceOf(disk, path));
    return (worktree) => logs.get(worktree) ?? [];
  },
  describe: (earlier, generation) => [
    `binding_id=${generation}`,
    ...earlier.map((path) => `prior_log=${path}`),
  ],
  hints: ['"started"', '"terminal"'],
  eventOf({ payload }): TurnEvent | undefined {
    if (payload?.kind !== 'run') return undefined;
    const { run_id: run, event } = payload;
    if (event?.kind === 'started') return { kind: 'open', run };
    if (event?.kind !== 'terminal') return undefined;
    return { kind: event.terminal === 'cancelled' ? 'cancel' : 'close', run };
  },
  showsCancels: true,
};

function workspaceOf(disk: Disk, path: string): string | undefined {
  const known = workspaces.get(path);
  if (known) return known;
  const head = disk.readRange(path, 0, FIRST_LINE_BYTES);
  const workspace = parseJson(head?.subarray(0, head.indexOf('\n')))?.payload?.record?.workspace_root;
  if (workspace) workspaces.set(path, workspace);
  return workspace;
}
