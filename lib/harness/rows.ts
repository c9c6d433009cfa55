import type { HarnessRow } from './harness.schema.ts';

const RULE = '^─{8,}';

export const ROWS: Readonly<Record<string, HarnessRow>> = {
  claude: {
    version: 1,
    executable: 'claude',
    args: ['--dangerously-skip-permissions'],
    modelArgs: ['--model', '{model}'],
    effortArgs: ['--effort', '{effort}'],
    env: { CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false' },
    inherit: ['CLAUDE_CONFIG_DIR', 'IS_SANDBOX'],
    signals: 'claude-hooks',
    processName: 'claude',
    interruptKeys: ['Escape'],
    exitCommand: '/exit',
    composer: {
      above: RULE,
      prompt: '^\\s*[❯>]',
      below: RULE,
      placeholder: '^Press up to edit queued messages$',
    },
    dialog: 'Enter to confirm|trust this folder|Select login method|Do you want to ',
  },
  pi: {
    version: 1,
    executable: 'pi',
    modelArgs: ['--model', '{model}'],
    effortArgs: ['--thinking', '{effort}'],
    env: { FM_PI_HARNESS: 'pi' },
    signals: 'pi-extension',
    processName: '^(pi|pi-signed|pi-launcher|Pi)$',
    interruptKeys: ['Escape'],
    exitCommand: '/quit',
    composer: { above: RULE, below: RULE },
  },
};
