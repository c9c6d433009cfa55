import { basename } from 'node:path';
import { choiceArguments } from '../../agents/arguments.ts';
import { agentPlaceholders, findHarness } from '../../agents/table.ts';
import type { Environment } from '../../system/system.ts';
import { shellCommand, shellQuoted } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { briefPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { turnEndMarker } from '../../worker/signals.ts';

const BEFORE_PROGRAM = /^([A-Za-z_]\w*=.*|command|-p|--)$/;

export function isRawCommand(harness: string): boolean {
  return /\S\s+\S/.test(harness);
}

export async function resolveRawCommand(
  { host, programs }: Context,
  command: string,
  env: Environment,
): Promise<Pick<Profile, 'harness' | 'executable' | 'command'>> {
  const shell = host.launch && (await programs.find(host.launch.shell, env.PATH ?? ''));
  return { harness: programOf(command), executable: shell ?? '/bin/sh', command };
}

function programOf(command: string): string {
  const words = command.trim().split(/\s+/);
  return basename(words.find((word) => !BEFORE_PROGRAM.test(word)) ?? 'sh').replace(/["']/g, '');
}

/** FirstMate's placeholders stand for values, which come quoted. Any other such word stays as it is. */
export function fillCommand(context: Context, task: Task, profile: Profile, command: string): string {
  const { home } = context;
  const values = {
    BRIEF: briefPath(home, task.id),
    SPAWN_GEN: task.generation,
    STATE: home.state,
    TASK_ID: task.id,
    TURNEND: turnEndMarker(context, task),
    WORKTREE: task.worktree,
    ...agentPlaceholders(home, task.id),
    ...context.host.launch?.placeholders(context),
  };
  const harness = findHarness(context, profile.harness);
  const { modelArgs = [], effortArgs = [] } = harness ? choiceArguments(harness, profile) : {};
  // A flag brings its own space, since it may be absent.
  const flag = (words: string[]): string => (words.length > 0 ? `${shellCommand(words)} ` : '');
  const texts = new Map([
    ...Object.entries(values).flatMap(([name, value]) =>
      value ? [[name, shellQuoted(value)] as const] : [],
    ),
    ['MODELFLAG', flag(modelArgs)],
    ['EFFORTFLAG', flag(effortArgs)],
  ]);
  return command.replace(/__([A-Z]+(?:_[A-Z]+)?)__/g, (whole, name) => texts.get(name) ?? whole);
}
