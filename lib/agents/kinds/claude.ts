import { join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import { type ForeignJson, parseJson } from '../../system/text.ts';
import { taskPath } from '../../task/paths.ts';
import { asking, type Session, type TurnEvent, textOf } from '../events.ts';
import { type Hook, hookCommand } from '../hooks.ts';
import type { AgentKind, LaunchExtras, OwnStatus } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';
import { failure } from '../trouble.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'claude',
  releases: { packages: ['@anthropic-ai/claude-code'], oldest: '2.1.0' },
  args: ['--dangerously-skip-permissions'],
  modelArgs: ['--model', '{model}'],
  effortArgs: ['--effort', '{effort}'],
  env: { CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false' },
  inherit: ['CLAUDE_CONFIG_DIR', 'IS_SANDBOX'],
  resumeArgs: ['--resume', '{session}'],
  signals: 'claude-hooks',
  processName: 'claude',
  interruptKeys: ['Escape'],
  clearKey: 'C-c',
  exitCommand: '/exit',
  composer: {
    above: '^─{8,}',
    prompt: '^\\s*[❯>]',
    below: '^─{8,}',
    placeholder: '^Press up to edit queued messages$',
  },
  working: 'esc to interrupt|^[·✢✳✶✻✽*●] \\p{Lu}[^\\n…]*…',
  dialog:
    '[Ee]nter to (confirm|select)|[Tt]rust this folder|Select login method|Choose the text style|Do you want to ',
};

const SETTINGS = 'claude-settings.json';
const HOOKS: readonly Hook[] = [
  'SessionStart',
  'UserPromptSubmit',
  'Stop',
  'StopFailure',
  'SessionEnd',
  'PreCompact',
  'PostCompact',
];
const OWN_STATES: Partial<Record<string, OwnStatus['state']>> = {
  busy: 'busy',
  waiting: 'busy',
  shell: 'job',
  idle: 'idle',
};

export const claude: AgentKind = {
  rows: { claude: ROW },
  signals: 'claude-hooks',
  isKnownByPrefix: true,
  source: 'claude-hook',
  files: (home, id) => [taskPath(home, id, 'launch', SETTINGS)],
  /** `--settings` adds to the user's and the project's settings, so neither file is touched. */
  install({ disk, home }, { task, reporter, isRaw }): LaunchExtras {
    // A slot can keep a raw command's file for its next task, so that one names no task.
    if (isRaw) {
      const settings = { name: '.claude/settings.local.json', text: settingsFor(undefined) };
      return { env: { FM_REPORT_TURN: reporter }, settings };
    }
    const path = taskPath(home, task.id, 'launch', SETTINGS);
    disk.replace(path, settingsFor(reporter));
    return { args: ['--settings', path] };
  },
  log: {
    hints: ['"assistant"', '"user"', '"api-request"', '"system"'],
    timeOf: ({ timestamp }) => Date.parse(timestamp),
    eventsOf,
  },
  ownStatus,
  subagentsMovedMs(disk, log): number {
    const folder = join(log.replace(/\.jsonl$/, ''), 'subagents');
    return Math.max(0, ...disk.list(folder).map((name) => disk.stat(join(folder, name))?.modifiedMs ?? 0));
  },
};

function settingsFor(reporter: string | undefined): string {
  const hooks = HOOKS.map((hook) => [
    hook,
    [{ hooks: [{ type: 'command', command: hookCommand(reporter, hook) }] }],
  ]);
  return JSON.stringify({ hooks: Object.fromEntries(hooks) });
}

/** The transcript shows what no hook does: each request, a cancelled turn, and one that goes on past its `Stop`. */
function eventsOf(record: ForeignJson): TurnEvent[] {
  const { type, subtype, message, querySource } = record;
  const blocks: ForeignJson[] = [message?.content ?? []].flat();
  if (record.isSidechain) return [];
  switch (type) {
    case 'api-request':
      return `${querySource}`.startsWith('repl_main_thread') ? [{ kind: 'open' }, { kind: 'call' }] : [];
    case 'assistant': {
      if (record.isApiErrorMessage) return errorEvents(record, textOf(blocks[0]?.text));
      if (message?.model === '<synthetic>') return [];
      const tool = blocks.find((block) => block?.type === 'tool_use');
      if (tool === undefined) return [{ kind: 'move' }];
      return [{ kind: 'open' }, tool.name === 'AskUserQuestion' ? asking(tool.input) : { kind: 'move' }];
    }
    case 'user':
      if (blocks.some((block) => /^\[Request interrupted by user.*\]$/.test(block?.text)))
        return [{ kind: 'close', ending: { why: 'interrupted' } }];
      return blocks.some((block) => block?.type === 'tool_result') ? [{ kind: 'move' }] : [];
    default:
      if (subtype === 'informational') return noticeEvents(`${record.content}`);
      return subtype === 'turn_duration' || subtype === 'stop_hook_summary' ? [{ kind: 'close' }] : [];
  }
}

function errorEvents({ error, quotaLimits }: ForeignJson, text: string | undefined): TurnEvent[] {
  const resetMs = quotaLimits?.resetsAt * 1000;
  const limit: TurnEvent[] = resetMs > 0 ? [{ kind: 'limit', limit: { resetMs } }] : [];
  return [...limit, { kind: 'close', ending: failure(text, textOf(error)) }];
}

/** On a subscription it waits out a usage limit by itself, unless a person cancels that with Escape. */
function noticeEvents(notice: string): TurnEvent[] {
  if (notice.startsWith('Automatic continue cancelled'))
    return [{ kind: 'close', ending: { why: 'interrupted' } }];
  return notice.includes('continue automatically') ? [{ kind: 'limit', limit: { resumesItself: true } }] : [];
}

function ownStatus(disk: Disk, { id, log, pid }: Session): OwnStatus | undefined {
  const own = log && parseJson(disk.read(join(log, '../../../sessions', `${pid}.json`)));
  const state = own?.sessionId === id ? OWN_STATES[own.status] : undefined;
  const question =
    state && own.status === 'waiting' ? `${own.waitingFor ?? 'a question'}, on its screen` : undefined;
  return state && { state, sinceMs: own.statusUpdatedAt, question };
}
