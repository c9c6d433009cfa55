import { join } from 'node:path';
import type { ForeignJson } from '../../system/text.ts';
import { groupBy, parseJson } from '../../system/text.ts';
import { taskPath } from '../../task/paths.ts';
import { asking, type Ending, type TurnEvent, textOf } from '../events.ts';
import type { AgentKind, LogFinder } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';
import { failure } from '../trouble.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'kimi',
  elsewhere: ['~/.kimi-code/bin/kimi'],
  releases: { packages: ['@moonshot-ai/kimi-code'], oldest: '2.11.0', versionFlag: '--version' },
  args: ['--auto'],
  modelArgs: ['--model', '{model}'],
  typedPrompt: { taken: 'context: *[0.]*[1-9][\\d.]*%' },
  inherit: ['KIMI_CODE_HOME'],
  resumeArgs: ['--session', '{session}'],
  signals: 'kimi-log',
  processName: '^kimi',
  interruptKeys: ['Escape'],
  exitCommand: '/exit',
  composer: { above: '^ *╭─', below: '^ *╰─', frame: '│', prompt: '^ *│ >' },
  working: '^[🌑-🌘]',
  dialog: 'Trust this project\\?|↑↓ navigate',
  overlay: '^│ +Model: +not set, run /login',
};

export const kimi: AgentKind = {
  rows: { kimi: ROW },
  signals: 'kimi-log',
  isKnownByPrefix: true,
  processKeys: ['kimi_turnend_dir'],
  store: {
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
    sessionFolder: (log) => join(log, '../../..'),
    showsCancels: true,
  },
  log: {
    hints: ['"turn.', '"context.append_loop_event"', '"full_compaction.'],
    timeOf: ({ time }) => time,
    eventsOf,
  },
};

function endingOf(reason: unknown, error: ForeignJson): Ending {
  if (reason === 'cancelled') return { why: 'interrupted' };
  if (!error) return { why: 'finished' };
  const ending = failure(textOf(error.message), textOf(error.code));
  return {
    ...ending,
    trouble: ending.trouble ?? failure(undefined, textOf(error.details?.statusCode)).trouble,
  };
}

function eventsOf({ type, turnId, reason, error, event }: ForeignJson): TurnEvent[] {
  switch (type) {
    // A release that does not number its turns may never close them.
    case 'turn.prompt':
      return turnId === undefined ? [] : [{ kind: 'open' }];
    case 'turn.ended':
      return [{ kind: 'close', ending: endingOf(reason, error) }];
    case 'context.append_loop_event':
      if (event?.name === 'AskUserQuestion') return [asking(event.args)];
      if (event?.finishReason === 'error') return [];
      return [{ kind: event?.type === 'step.begin' ? 'call' : 'move' }];
    case 'full_compaction.begin':
      return [{ kind: 'side-work', work: 'compaction' }];
    case 'full_compaction.cancel':
    case 'full_compaction.complete':
      return [{ kind: 'side-work' }];
    default:
      return [];
  }
}
