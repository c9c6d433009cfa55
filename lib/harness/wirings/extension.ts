// The files that an agent loads are a line or two each. They call into dist/agent-extension.mjs.
import { join } from 'node:path';
import type { Context } from '../../task/home.ts';
import type { Settings } from '../extension/runs.ts';

export function importExtension({ ownCommand }: Context, name: 'followRuns' | 'followSessions'): string {
  const bundle = join(ownCommand('fm-hook').at(-1) ?? '', '../../dist/agent-extension.mjs');
  return `import { ${name} } from ${JSON.stringify(bundle)};`;
}

/** A function in a module of FirstMate's, to be called with the agent and these options. */
export interface Companion {
  readonly module: string;
  readonly name: string;
  readonly options: object;
}

/** An extension for `-e`. `otherDoorbell` is a module whose doorbell takes the place of ours. */
export function writeExtension(
  context: Context,
  path: string,
  settings: Settings,
  otherDoorbell?: string,
  companions: readonly Companion[] = [],
): string[] {
  const lines = [
    importExtension(context, 'followRuns'),
    ...companions.map(({ module, name }) => `import { ${name} } from ${JSON.stringify(module)};`),
    otherDoorbell
      ? `import { installTaskInboxDoorbell as doorbell } from ${JSON.stringify(otherDoorbell)};`
      : 'const doorbell = undefined;',
    'export default (agent) => {',
    ...companions.map(({ name, options }) => `  ${name}(agent, ${JSON.stringify(options)});`),
    `  return followRuns(agent, ${JSON.stringify(settings)}, doorbell);\n};\n`,
  ];
  context.disk.replace(path, lines.join('\n'));
  return ['-e', path];
}
