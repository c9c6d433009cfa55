// The files that an agent loads are a line or two each. They call into a copy of dist/agent-extension.mjs, which
// stays with the task however the package moves.
import { join } from 'node:path';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import type { Channel } from './extension/report.ts';
import type { Settings } from './extension/runs.ts';
import { journalPath, reporterPath } from './hooks.ts';

const BUNDLE = 'agent-extension.mjs';

export function importExtension(
  { disk, home, ownCommand }: Context,
  { id }: Task,
  name: 'followRuns' | 'followSessions',
): string {
  const original = join(disk.realPath(ownCommand('fm-spawn').at(-1) ?? '') ?? '', '../../dist', BUNDLE);
  const bundle = disk.read(original);
  if (bundle === undefined) throw new Error(`${original} is missing; install fm-custody again`);
  const copy = taskPath(home, id, 'launch', BUNDLE);
  disk.replace(copy, bundle);
  return `import { ${name} } from ${JSON.stringify(copy)};`;
}

export function channelOf({ home }: Context, task: Task): Channel {
  return {
    reporter: reporterPath(home, task.id),
    journal: journalPath(home, task),
    record: taskPath(home, task.id, 'busy-state'),
  };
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
  task: Task,
  path: string,
  settings: Settings,
  otherDoorbell?: string,
  companions: readonly Companion[] = [],
): string[] {
  const lines = [
    importExtension(context, task, 'followRuns'),
    ...companions.map(({ module, name }) => `import { ${name} } from ${JSON.stringify(module)};`),
    otherDoorbell
      ? `import { installTaskInboxDoorbell as doorbell } from ${JSON.stringify(otherDoorbell)};`
      : 'const doorbell = undefined;',
    'export default (agent) => {',
    ...companions.map(({ name, options }) => `  ${name}(agent, ${JSON.stringify(options)});`),
    `  return followRuns(agent, ${JSON.stringify(channelOf(context, task))}, ${JSON.stringify(settings)}, doorbell);\n};\n`,
  ];
  context.disk.replace(path, lines.join('\n'));
  return ['-e', path];
}
