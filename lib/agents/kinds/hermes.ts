// Its hooks are installed by a FirstMate checkout's own scripts.
import type { AgentKind } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'hermes',
  elsewhere: ['~/.local/bin/hermes'],
  args: [
    ...['chat', '--tui', '--in', '{worktree}', '--no-restore-cwd', '--provider', 'openai-codex'],
    ...['--accept-hooks', '--yolo', '--pass-session-id'],
  ],
  modelArgs: ['--model', '{model}'],
  defaultModel: 'gpt-5.6-sol',
  effortArgs: ['--reasoning', '{effort}'],
  // Some releases ignore the flag.
  typedPrompt: {
    ready: '^\\s*[─━]\\s+ready\\s*│',
    effort: { command: '/reasoning {effort}', answer: 'reasoning: {effort}' },
  },
  inherit: ['HERMES_HOME'],
  signals: 'hermes-bridge',
  processName: '^hermes$',
  interruptKeys: ['C-c'],
  interruptEndsIdle: true,
  exitCommand: '/exit',
  composer: {
    above: '^\\s*[─━]\\s',
    prompt: '^\\s*❯',
    placeholder: '^(Ask me anything…|Ctrl\\+C to interrupt…?|Try ".*"( for commands)?)$',
  },
  working: '^❯\\s+Ctrl\\+C to interrupt|^[─━] .* · *(\\d+[hm] +)*\\d+s *│',
};

export const hermes: AgentKind = {
  rows: { hermes: ROW },
  signals: 'hermes-bridge',
  source: 'hermes-hook',
  processKeys: ['bin', 'home', 'owner_token', 'session_file', 'started'].map((key) => `hermes_${key}`),
  needsHost: 'a FirstMate checkout that has bin/fm-hermes-turnend-hook.sh',
};
