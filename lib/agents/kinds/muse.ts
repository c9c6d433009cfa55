import { join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import type { ForeignJson } from '../../system/text.ts';
import { groupBy, parseJson } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import type { TurnEvent } from '../events.ts';
import { type AgentKind, type Candidate, type LogFinder, NO_OTHER_MARKS } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'muse',
  args: ['--yolo'],
  modelArgs: ['--model', '{model}'],
  effortArgs: ['--reasoning-effort', '{effort}'],
  effortNames: { max: 'ultra' },
  // Without this it would send the user's own rules for other agents to its provider.
  env: { ...NO_OTHER_MARKS, MUSE_EXPERIMENTAL_FOREIGN_PERSONAL_CONTEXT_KILL: 'on' },
  inherit: ['XDG_CONFIG_HOME', 'XDG_DATA_HOME'],
  signals: 'muse-log',
  processName: '^muse(-bin-.*)?$',
  interruptKeys: ['Escape'],
  clearKey: 'C-u',
  exitCommand: '/exit',
  composer: { prompt: '^[ │]*⟩', below: '^ *([─╰]|$)', frame: '│' },
  dialog: 'Do you trust this workspace\\?|Waiting for approval',
};

const FIRST_LINE_BYTES = 64 * 1024;
const workspaces = new Map<string, string>();

export const muse: AgentKind = {
  rows: { muse: ROW },
  signals: 'muse-log',
  isKnownByPrefix: true,
  identify: requireCredential,
  store: {
    note: (home, id) => join(home.state, `${id}.muse-session`),
    rootKey: 'sessions_root',
    root: ({ XDG_DATA_HOME, HOME = '' }) =>
      join(XDG_DATA_HOME || join(HOME, '.local/share'), 'muse/sessions'),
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
    showsCancels: true,
  },
  log: {
    hints: ['"started"', '"terminal"'],
    overlaps: true,
    eventsOf({ payload }): TurnEvent[] {
      const { run_id: run, event } = payload?.kind === 'run' ? payload : ({} as ForeignJson);
      if (event?.kind === 'started') return [{ kind: 'open', run }];
      const why = event?.terminal === 'cancelled' ? 'interrupted' : 'finished';
      return event?.kind === 'terminal' ? [{ kind: 'close', run, ending: { why } }] : [];
    },
  },
};

function workspaceOf(disk: Disk, path: string): string | undefined {
  const known = workspaces.get(path);
  if (known) return known;
  const head = disk.readRange(path, 0, FIRST_LINE_BYTES);
  const workspace = parseJson(head?.subarray(0, head.indexOf('\n')))?.payload?.record?.workspace_root;
  if (workspace) workspaces.set(path, workspace);
  return workspace;
}

/** Without one, muse waits for ever at a login screen. */
async function requireCredential(context: Context, { env }: Candidate): Promise<undefined> {
  const { disk } = context;
  const path = join(env.XDG_CONFIG_HOME || join(env.HOME ?? '', '.config'), 'muse/auth.json');
  if (disk.read(path)?.length || env.META_API_KEY) return;
  const remedy = 'run `muse login`, or set META_API_KEY';
  throw new Refusal('harness-unsupported', `muse has no credential in ${path}; ${remedy}`);
}
