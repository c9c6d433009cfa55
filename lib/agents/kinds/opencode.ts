import { pathToFileURL } from 'node:url';
import { taskPath } from '../../task/paths.ts';
import { channelOf, importExtension } from '../extension-files.ts';
import type { AgentKind, LaunchExtras } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'opencode',
  releases: { packages: ['opencode-ai'], oldest: '1.19.0' },
  modelArgs: ['--model', '{model}'],
  promptArgs: ['--prompt', '{prompt}'],
  resumeArgs: ['--session', '{session}'],
  resumeDropsPrompt: true,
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
};

const PLUGIN = 'opencode-plugin.js';

export const opencode: AgentKind = {
  rows: { opencode: ROW },
  signals: 'opencode-plugin',
  isKnownByPrefix: true,
  source: 'opencode-plugin',
  files: (home, id) => [taskPath(home, id, 'launch', PLUGIN)],
  /** Configuration from the environment is merged over the user's files, and its plugins are added to theirs. */
  install(context, { task, isRaw }): LaunchExtras {
    const path = taskPath(context.home, task.id, 'launch', PLUGIN);
    const channel = JSON.stringify(channelOf(context, task));
    const plugin = `export const FmBusyState = async () => followSessions(${channel});`;
    context.disk.replace(path, `${importExtension(context, task, 'followSessions')}\n${plugin}\n`);
    const config = { ...(!isRaw && { permission: { '*': 'allow' } }), plugin: [pathToFileURL(path).href] };
    return { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } };
  },
};
