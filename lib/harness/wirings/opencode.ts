import { pathToFileURL } from 'node:url';
import { taskPath } from '../../task/paths.ts';
import { importExtension } from './extension.ts';
import type { Wired, Wiring } from './wiring.ts';

const PLUGIN = 'opencode-plugin.js';

/** Configuration from the environment is merged over the user's files, and its plugins are added to theirs. */
export const opencodePlugin: Wiring = {
  source: 'opencode-plugin',
  files: (home, id) => [taskPath(home, id, 'launch', PLUGIN)],
  install(context, { task, reporter, isRaw }): Wired {
    const path = taskPath(context.home, task.id, 'launch', PLUGIN);
    const plugin = `export const FmBusyState = async () => followSessions(${JSON.stringify(reporter)});`;
    context.disk.replace(path, `${importExtension(context, 'followSessions')}\n${plugin}\n`);
    const config = { ...(!isRaw && { permission: { '*': 'allow' } }), plugin: [pathToFileURL(path).href] };
    return { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } };
  },
};
