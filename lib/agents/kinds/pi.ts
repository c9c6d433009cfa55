import { join } from 'node:path';
import type { Home } from '../../task/home.ts';
import { taskPath } from '../../task/paths.ts';
import { writeExtension } from '../extension-files.ts';
import type { AgentKind, LaunchExtras, NativeDoorbell } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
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
  resumeArgs: ['--session', '{log}'],
  signals: 'pi-extension',
  firstTurnSeconds: 5,
  processName: '^(pi|pi-signed|pi-launcher|Pi)$',
  interruptKeys: ['Escape'],
  exitCommand: '/quit',
  composer: { above: '^─{8,}', below: '^─{8,}' },
  overlay: '^Error: No API key found for .*\\nUse /login ',
};

const COMPACTION = { start: ['session_before_compact'], end: ['session_compact', 'session_compact_failed'] };

// Between its own retries, which are up to 8 s apart, it calls itself idle.
const RETRY_GAP_MS = 10_000;

// Under FirstMate's name, which ends in .ts, pi would compile it at each start.
const extensionPath = (home: Home, id: string): string => taskPath(home, id, 'launch', 'pi-extension.mjs');

// A pi that FirstMate's scripts started has no listener.
const doorbell = (home: Home, id: string): NativeDoorbell => ({
  marker: taskPath(home, id, 'launch', 'doorbell-ready'),
  failure: taskPath(home, id, 'launch', 'doorbell-failed'),
  orPaste: true,
});

export const pi: AgentKind = {
  rows: { pi: ROW, 'pi-signed': { ...ROW, executable: 'pi-signed', env: { FM_PI_HARNESS: 'pi-signed' } } },
  signals: 'pi-extension',
  source: 'pi-ext',
  files: (home, id) => [extensionPath(home, id), join(home.state, `${id}.pi-ext.ts`)],
  placeholders: (home, id) => ({ PIEXT: extensionPath(home, id) }),
  doorbell,
  install(context, { task, turnEndMarker }): LaunchExtras {
    const { id } = task;
    const { home } = context;
    const { marker: readyMarker, failure: failureJournal } = doorbell(home, id);
    const options = { inboxDir: taskPath(home, id, 'inbox'), readyMarker, failureJournal };
    const settings = {
      compaction: COMPACTION,
      retryGapMs: RETRY_GAP_MS,
      doorbell: options,
      touch: { turnEnd: turnEndMarker },
    };
    return { args: writeExtension(context, task, extensionPath(home, id), settings) };
  },
};
