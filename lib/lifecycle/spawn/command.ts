import { join } from 'node:path';
import { launchArguments } from '../../agents/arguments.ts';
import { armBusy } from '../../agents/busy-record.ts';
import type { LaunchExtras } from '../../agents/kind.ts';
import { findHarness, installHooks, removeHooks, requireHarness } from '../../agents/table.ts';
import { bridgeOf } from '../../firstmate/agent-hooks.ts';
import { isOrchestrated } from '../../firstmate/briefs.ts';
import { equip } from '../../firstmate/launch.ts';
import { renewWorktreeHooks } from '../../firstmate/worktree-hooks.ts';
import type { Context } from '../../task/home.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import { realWorktree, type Task, temporaryDirectory } from '../../task/task.ts';
import type { Command } from '../../worker/launcher.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { turnEndMarker } from '../../worker/signals.ts';
import { launchPrompt } from './brief.ts';
import type { Generation } from './generation.ts';
import { fillCommand } from './raw.ts';

export async function prepareCommand(context: Context, task: Task, generation: Generation): Promise<Command> {
  const { disk, home } = context;
  const { profile } = generation;
  const goTemporary = join(temporaryDirectory(task), 'gotmp');
  disk.makeDirectory(goTemporary);
  disk.makeDirectory(taskPath(home, task.id, 'launch'));
  const extras = await hookUp(context, task, generation);
  await renewWorktreeHooks(context, task, extras);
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
  return equip(context, task, {
    argv: [...through, ...argv],
    env: { ...profile.inherited, ...env, ...extras.env, ...marks },
    leadsForeground,
  });
}

async function hookUp(context: Context, task: Task, { busy, profile }: Generation): Promise<LaunchExtras> {
  const harness = findHarness(context, profile.harness);
  const isRaw = profile.command !== undefined;
  removeHooks(context, task.id);
  if (harness === undefined) return {};
  // A raw command may not load our hooks, and then nothing would end the turn that a launch opens.
  if (busy !== null) await armBusy(context, task.id, busy, { opensTurn: !isRaw });
  const bridge = bridgeOf(context, profile);
  if (bridge) return bridge.install(context, task);
  return installHooks(context, harness, busy ?? '', {
    task,
    isRaw,
    temporary: temporaryDirectory(task),
    turnEndMarker: turnEndMarker(context, task),
    env: { ...context.env, ...profile.inherited },
  });
}

function agentCommand(context: Context, task: Task, profile: Profile, extras: LaunchExtras): Command {
  const harness = requireHarness(context, profile.harness);
  // This word in a prompt switches OMP's orchestration on.
  const opening = isOrchestrated(context, task.id) ? 'orchestrate\n\n' : '';
  const args = launchArguments(harness, {
    ...profile,
    // An agent files its logs under this spelling.
    worktree: realWorktree(context, task),
    brief: briefPath(context.home, task.id),
    prompt: launchPrompt(context, task.id, harness.briefByPath, opening),
    extraArgs: [...(profile.args ?? []), ...(extras.args ?? [])],
  });
  return { argv: [profile.executable, ...args], env: harness.env ?? {} };
}
