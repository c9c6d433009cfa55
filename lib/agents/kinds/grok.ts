import { join } from 'node:path';
import { type Disk, readLine } from '../../system/disk.ts';
import type { ForeignJson } from '../../system/text.ts';
import { taskPath } from '../../task/paths.ts';
import { asking, type Ending, type TurnEvent } from '../events.ts';
import type { AgentKind } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'grok',
  releases: { packages: ['@xai-official/grok'], oldest: '1.0.5', versionFlag: '--version' },
  // Under a shared leader, a turn and its tools would outlive the worker.
  args: ['--no-leader', '--always-approve'],
  modelArgs: ['--model', '{model}'],
  effortArgs: ['--reasoning-effort', '{effort}'],
  efforts: ['low', 'medium', 'high'],
  // A turn that is rewound is never closed in the log, and leaves its prompt in the input box.
  env: { GROK_CANCEL_REWIND: '0', GROK_PROMPT_SUGGESTIONS: '0' },
  inherit: ['GROK_HOME'],
  resumeArgs: ['--resume', '{session}'],
  signals: 'grok-log',
  firstTurnSeconds: 30,
  processName: '^grok',
  interruptKeys: ['C-c'],
  exitCommand: '/exit',
  composer: {
    above: '^ *╭─',
    below: '^ *╰─',
    frame: '│',
    prompt: '^ *│ ❯',
    placeholder: '^Type a message\\.\\.\\.$',
  },
  working: 'Ctrl\\+c:cancel',
  overlay: '^Login with Grok {2,}l$',
};

const LONGEST_NAME = 255;
const ENDINGS: Partial<Record<string, Ending['why']>> = { cancelled: 'interrupted', error: 'error' };

export const grok: AgentKind = {
  rows: { grok: ROW },
  signals: 'grok-log',
  isKnownByPrefix: true,
  processKeys: ['grok_turnend_dir'],
  sharedServer: /^grok\S* agent leader\b/,
  store: {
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
    showsCancels: true,
  },
  log: {
    hints: ['"turn_', '"loop_started"', '"tool_', '"first_token"'],
    timeOf: ({ ts }) => Date.parse(ts),
    eventsOf,
  },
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

function eventsOf({ type, outcome, tool_name: tool }: ForeignJson): TurnEvent[] {
  switch (type) {
    case 'turn_started':
      return [{ kind: 'open' }];
    case 'loop_started':
      return [{ kind: 'call' }];
    case 'tool_started':
      return [tool === 'ask_user_question' ? asking({}) : { kind: 'move' }];
    case 'first_token':
    case 'tool_completed':
      return [{ kind: 'move' }];
    case 'turn_ended':
      return [{ kind: 'close', ending: { why: ENDINGS[outcome] ?? 'finished' } }];
    default:
      return [];
  }
}
