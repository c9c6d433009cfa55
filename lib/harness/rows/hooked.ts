// Agents that report their turns through hooks of ours.
import type { HarnessRow } from '../harness.schema.ts';

const RULE = '^─{8,}';

const PI: HarnessRow = {
  version: 1,
  executable: 'pi',
  releases: {
    packages: ['@mariozechner/pi-coding-agent', '@earendil-works/pi-coding-agent'],
    oldest: '0.73.0',
    // In full screen its transcript is not in the pane's scrollback.
    later: { since: '0.84.0', args: ['--tui-mode', 'regular'] },
  },
  modelArgs: ['--model', '{model}'],
  effortArgs: ['--thinking', '{effort}'],
  env: { FM_PI_HARNESS: 'pi' },
  inherit: ['PI_CODING_AGENT_DIR'],
  signals: 'pi-extension',
  firstTurnSeconds: 5,
  processName: '^(pi|pi-signed|pi-launcher|Pi)$',
  interruptKeys: ['Escape'],
  exitCommand: '/quit',
  composer: { above: RULE, below: RULE },
  overlay: '^Error: No API key found for .*\\nUse /login ',
};

export const HOOKED_ROWS: Readonly<Record<string, HarnessRow>> = {
  claude: {
    version: 1,
    executable: 'claude',
    releases: { packages: ['@anthropic-ai/claude-code'], oldest: '2.1.0' },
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
    working: 'esc to interrupt|^[·✢✳✶✻✽*] \\p{Lu}[\\p{L}-]+…',
    dialog:
      '[Ee]nter to confirm|[Tt]rust this folder|Select login method|Choose the text style|Do you want to ',
  },
  codex: {
    version: 1,
    executable: 'codex',
    releases: { packages: ['@openai/codex'], oldest: '0.177.0' },
    // On the shared server, a turn and its tools would outlive the worker.
    args: ['--no-daemon', '--dangerously-bypass-approvals-and-sandbox'],
    modelArgs: ['--model', '{model}'],
    effortArgs: ['-c', 'model_reasoning_effort="{effort}"'],
    efforts: ['low', 'medium', 'high', 'xhigh'],
    inherit: ['CODEX_HOME'],
    signals: 'codex-hooks',
    firstTurnSeconds: 10,
    processName: 'codex',
    interruptKeys: ['Escape'],
    exitCommand: '/quit',
    composer: { above: RULE, prompt: '^›', below: RULE },
    working: 'esc to interrupt',
    dialog: '^(Press enter to |enter (continue|confirm|select) )|Trust this folder\\?|Hooks need review',
  },
  omp: {
    version: 1,
    executable: 'omp',
    releases: { packages: ['@oh-my-pi/pi-coding-agent'], oldest: '18.0.0' },
    args: ['--auto-approve'],
    modelArgs: ['--model', '{model}'],
    effortArgs: ['--thinking', '{effort}'],
    // Certain words in a prompt switch modes on.
    briefByPath: true,
    env: { FM_OMP_HARNESS: 'omp', OMP_SKIP_SETUP: '1' },
    inherit: ['PI_CODING_AGENT_DIR', 'FM_OMP_AUTH_BROKER_URL', 'FM_OMP_AUTH_BROKER_TOKEN_FILE'],
    signals: 'omp-extension',
    firstTurnSeconds: 30,
    processName: '^omp$',
    interruptKeys: ['Escape'],
    exitCommand: '/exit',
    composer: { prompt: '^╰─( |$)' },
    dialog: 'Setup step \\d+ of|enter (confirm|select) ·',
    overlay: '^Error: No (API key found|model selected)',
  },
  opencode: {
    version: 1,
    executable: 'opencode',
    releases: { packages: ['opencode-ai'], oldest: '1.19.0' },
    modelArgs: ['--model', '{model}'],
    promptArgs: ['--prompt', '{prompt}'],
    signals: 'opencode-plugin',
    firstTurnSeconds: 30,
    processName: 'opencode',
    interruptKeys: ['Escape', 'Escape'],
    // A slash opens a menu, which can swallow the Enter.
    exitCommand: 'exit',
    composer: {
      above: '^(?! *┃)',
      prompt: '^ *┃',
      below: '^ *╹▀+',
      // The bar down its left side, and its last line, which names the model.
      frame: '(?<=\\n)([^\\n]*$| *┃)',
      narrow: true,
      placeholder: '^Ask anything(\\.\\.\\.|…)[^\\n]*$',
    },
    working: 'esc (again to )?interrupt',
    dialog: 'Permission required|enter (confirm|submit)',
    overlay: '\\S {8,}esc( {2}|$)',
  },
  pi: PI,
  'pi-signed': { ...PI, executable: 'pi-signed', env: { FM_PI_HARNESS: 'pi-signed' } },
};
