// Agents whose turns are read from their own logs.
import type { HarnessRow } from '../harness.schema.ts';

const BOX = { above: '^ *╭─', below: '^ *╰─', frame: '│' };
// Inherited from a supervisor, these would have FirstMate's scripts take the worker for that agent.
const NO_OTHER_MARKS = { CLAUDECODE: '', PI_CODING_AGENT: '', GROK_AGENT: '', FM_PI_HARNESS: '' };

export const LOGGED_ROWS: Readonly<Record<string, HarnessRow>> = {
  cursor: {
    version: 1,
    executable: 'cursor-agent',
    elsewhere: ['agent', '~/.local/bin/cursor-agent', '~/.local/bin/agent'],
    args: ['--trust', '--yolo'],
    modelArgs: ['--model', '{model}'],
    promptArgs: ['--workspace', '{worktree}', '{prompt}'],
    env: NO_OTHER_MARKS,
    inherit: ['CURSOR_PROJECTS_ROOT_OVERRIDE'],
    signals: 'cursor-log',
    processName: '^(cursor-)?agent$',
    interruptKeys: ['Escape'],
    exitCommand: '/exit',
    composer: { prompt: '^ *→', below: '^ *(▀|$)', frame: 'ctrl\\+c to stop' },
    working: 'ctrl\\+c to stop',
  },
  grok: {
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
    signals: 'grok-log',
    firstTurnSeconds: 30,
    processName: '^grok',
    interruptKeys: ['C-c'],
    exitCommand: '/exit',
    composer: { ...BOX, prompt: '^ *│ ❯', placeholder: '^Type a message\\.\\.\\.$' },
    working: 'Ctrl\\+c:cancel',
    overlay: '^Login with Grok {2,}l$',
  },
  kimi: {
    version: 1,
    executable: 'kimi',
    elsewhere: ['~/.kimi-code/bin/kimi'],
    releases: { packages: ['@moonshot-ai/kimi-code'], oldest: '2.11.0', versionFlag: '--version' },
    args: ['--auto'],
    modelArgs: ['--model', '{model}'],
    typedPrompt: { taken: 'context: *[0.]*[1-9][\\d.]*%' },
    inherit: ['KIMI_CODE_HOME'],
    signals: 'kimi-log',
    processName: '^kimi',
    interruptKeys: ['Escape'],
    exitCommand: '/exit',
    composer: { ...BOX, prompt: '^ *│ >' },
    working: '^[🌑-🌘]',
    dialog: 'Trust this project\\?|↑↓ navigate',
    overlay: '^│ +Model: +not set, run /login',
  },
  muse: {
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
  },
};
