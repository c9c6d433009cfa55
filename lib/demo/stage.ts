// Where the demo plays: a scratch home, project and tmux server that share nothing with the user's own.

import { join } from 'node:path';
import type { HarnessRow } from '../agents/row.schema.ts';
import { ROWS } from '../agents/table.ts';
import { Refusal } from '../system/errors.ts';
import { outputOf } from '../system/programs.ts';
import { createSystem, randomToken, type System } from '../system/system.ts';
import { type Context, openHome } from '../task/home.ts';
import { PRIVATE_SERVER } from '../terminal/table.ts';

export interface Stage {
  readonly context: Context;
  readonly directory: string;
  readonly project: string;
  /** Runs one of this package's executables, which has to succeed. */
  run(name: string, args: readonly string[], input?: string): Promise<string>;
  shell(text: string, cwd: string): Promise<string>;
}

const COMMAND_MS = 60_000;

/** Nothing but the returned directory is made. */
export async function setStage(system: System): Promise<Stage> {
  const { disk } = system;
  const tools = await findTools(system);
  // Not TMPDIR, whose length on macOS leaves no room for a socket's path.
  const directory = join(disk.realPath('/tmp') ?? '/tmp', `fm-demo-${randomToken(system, 8)}`);
  if (!disk.makeDirectory(directory))
    throw new Refusal('demo-failed', `${directory} already exists; try again`, 'later');
  const inside = (...path: string[]): string => join(directory, ...path);
  for (const name of ['bin', 'project', 'home/config/harnesses']) disk.makeDirectory(inside(name));
  for (const [name, path] of tools) disk.symlink(path, inside('bin', name));

  const [node, standIn = ''] = system.ownCommand('fm-stand-in');
  const row = { ...ROWS.claude, executable: node, args: [standIn], processName: 'fm-stand-in' } as HarnessRow;
  disk.replace(inside('home/config/harnesses/stand-in.json'), JSON.stringify(row));
  // Or the desktop would be told.
  disk.replace(inside('home/config/notify'), 'cat >/dev/null\n');
  disk.replace(inside('.gitconfig'), '[user]\nname = Demo\nemail = demo@example.invalid\n');

  const context = openHome(createSystem(environmentFor(directory), directory, standIn));
  return {
    context,
    directory,
    project: inside('project'),
    async run(name, args, input): Promise<string> {
      const [program, ...own] = context.ownCommand(name);
      return outputOf(
        name,
        await context.programs.run(program, [...own, ...args], { input, timeoutMs: COMMAND_MS }),
      ).trim();
    },
    shell: async (text, cwd) =>
      outputOf('sh', await context.programs.runShell(text, { cwd, timeoutMs: COMMAND_MS })).trim(),
  };
}

async function findTools({ env, programs }: System): Promise<Map<string, string>> {
  const tools = new Map<string, string>();
  for (const name of ['git', PRIVATE_SERVER.program]) {
    const path = await programs.find(name, env.PATH ?? '');
    if (path === undefined)
      throw new Refusal('tool-missing', `${name} is not on PATH; install it, and run the demo again`);
    tools.set(name, path);
  }
  return tools;
}

function environmentFor(directory: string): Record<string, string> {
  return {
    PATH: `${directory}/bin:/usr/bin:/bin:/usr/sbin`,
    HOME: directory,
    SHELL: '/bin/sh',
    ...PRIVATE_SERVER.environment(directory),
    GIT_CONFIG_NOSYSTEM: '1',
    FM_HOME: join(directory, 'home'),
    FM_STAND_IN_DIR: directory,
    FM_TASK_INBOX_GRACE_SECS: '0.5',
    FM_PROVIDER_RETRY_SECS: '0.5',
    FM_RECOVERY_STOP_GRACE_SECS: '0.5',
    FM_CONTROL_SETTLE_WAIT: '30',
  };
}
