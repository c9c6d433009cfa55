// Its hooks are installed by a FirstMate checkout's own scripts.
import type { AgentKind } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'devin',
  args: ['--permission-mode', 'dangerous'],
  modelArgs: ['--model', '{model}{-effort}'],
  promptArgs: ['--prompt-file', '{brief}'],
  inherit: ['XDG_CONFIG_HOME'],
  signals: 'devin-bridge',
  processName: '^devin$',
  interruptKeys: [],
};

export const devin: AgentKind = {
  rows: { devin: ROW },
  signals: 'devin-bridge',
  processKeys: ['devin_turnend_dir'],
};
