// The command line and environment of a generation, for a known agent or a user's raw command.
import { basename, join } from 'node:path';
import { choiceArguments, launchArguments } from '../../agents/arguments.ts';
import { armBusy } from '../../agents/busy-record.ts';
import type { LaunchExtras } from '../../agents/kind.ts';
import {
  agentPlaceholders,
  findHarness,
  installHooks,
  removeHooks,
  requireHarness,
} from '../../agents/table.ts';
import type { Environment } from '../../system/system.ts';
import { shellCommand, shellQuoted } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import { realWorktree, type Task, temporaryDirectory } from '../../task/task.ts';
import type { Command } from '../../worker/launcher.ts';
import { withMark } from '../../worker/mark.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { turnEndMarker } from '../../worker/signals.ts';
import { launchPrompt } from './brief.ts';
import type { Generation } from './generation.ts';

const BEFORE_PROGRAM = /^([A-Za-z_]\w*=.*|command|-p|--)$/;

export async function prepareCommand(context: Context, task: Task, generation: Generation): Promise<Command> {
  const { disk, home, host } = context;
  const { profile } = generation;
  const goTemporary = join(temporaryDirectory(task), 'gotmp');
  disk.makeDirectory(goTemporary);
  disk.makeDirectory(taskPath(home, task.id, 'launch'));
  const extras = await hookUp(context, task, generation);
  const { argv, env } =
    profile.command === undefined
      ? agentCommand(context, task, profile, extras)
      : { argv: [profile.executable, '-c', fillCommand(context, task, profile, profile.command)], env: {} };
  const marks = {
    FM_TASK_ID: task.id,
    FM_TASK_INBOX: taskPath(home, task.id, 'inbox'),
    GOTMPDIR: goTemporary,
  };
  const { through = [], leadsForeground = false } = extras;
  // The pane is given the whole environment. A host builds on these, and would take an empty one as removed.
  const settings = Object.fromEntries(Object.entries(profile.inherited).filter(([, value]) => value !== ''));
  const command = {
    argv: withMark(context, task, [...through, ...argv]),
    env: { ...settings, ...env, ...extras.env, ...marks },
    leadsForeground,
  };
  return host.launch?.equip(context, task, command, extras.settings) ?? command;
}

async function hookUp(context: Context, task: Task, { busy, profile }: Generation): Promise<LaunchExtras> {
  const harness = findHarness(context, profile.harness);
  const isRaw = profile.command !== undefined;
  removeHooks(context, task.id);
  if (harness === undefined) return {};
  // A raw command may not load our hooks, and then nothing would end the turn that a launch opens.
  if (busy !== null) await armBusy(context, task.id, busy, { opensTurn: !isRaw });
  const hostHooks = context.host.launch?.hooksFor(context, profile);
  if (hostHooks) return hostHooks.install(context, task);
  return installHooks(context, harness, busy ?? '', {
    task,
    isRaw,
    temporary: temporaryDirectory(task),
    turnEndMarker: turnEndMarker(context, task),
    env: profile.withheld ? profile.inherited : { ...context.env, ...profile.inherited },
  });
}

function agentCommand(context: Context, task: Task, profile: Profile, extras: LaunchExtras): Command {
  const harness = requireHarness(context, profile.harness);
  const opening = context.host.launch?.opening(context, task.id);
  const args = launchArguments(harness, {
    ...profile,
    // An agent files its logs under this spelling.
    worktree: realWorktree(context, task),
    brief: briefPath(context.home, task.id),
    prompt: launchPrompt(context, task, profile, opening),
    extraArgs: [...(profile.args ?? []), ...(extras.args ?? [])],
  });
  return { argv: [profile.executable, ...args], env: harness.env ?? {} };
}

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
function fillCommand(context: Context, task: Task, profile: Profile, command: string): string {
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
