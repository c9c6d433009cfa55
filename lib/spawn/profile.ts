import { resolve } from 'node:path';
import { findHarness, requireHarness } from '../harness/harness.ts';
import { requireSupportedRelease } from '../harness/release.ts';
import { wiringOf } from '../harness/wiring.ts';
import { Refusal } from '../system/errors.ts';
import type { Environment } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Profile } from '../worker/binding.schema.ts';
import { isRawCommand, rawProfile } from './raw.ts';

export const EFFORTS = ['default', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

export type ProfileChoice = Pick<Profile, 'harness' | 'model' | 'effort'>;

/** Settles what a launch will run, and refuses now whatever would make it fail later. */
export async function resolveProfile(
  context: Context,
  choice: ProfileChoice,
  env: Environment,
): Promise<Profile> {
  if (isRawCommand(choice.harness)) return rawProfile(choice, env);
  const harness = requireHarness(context, choice.harness);
  if (!/^[^-\s\p{Cc}]\P{Cc}{0,255}$/u.test(choice.model)) {
    const rule = 'up to 256 characters on one line, not starting with a dash';
    throw new Refusal(
      'bad-model',
      `invalid model name ${JSON.stringify(choice.model.slice(0, 80))}: use ${rule}`,
      'usage',
    );
  }
  const found = await context.programs.find(harness.executable, env.PATH ?? '');
  if (found === undefined) {
    throw new Refusal(
      'harness-missing',
      `${harness.executable} is not on PATH; install it, or choose another agent with --harness`,
    );
  }
  const executable = resolve(context.cwd, found);
  requireSupportedRelease(context.disk, harness, executable);
  const identity = await wiringOf(harness)?.identify?.(context, executable, env);
  // A pane has the environment of the tmux server, not ours.
  const inherited = ['PATH', ...(harness.inherit ?? [])].flatMap((name) =>
    env[name] ? [[name, env[name]]] : [],
  );
  return { ...choice, executable, inherited: Object.fromEntries(inherited), ...(identity && { identity }) };
}

/** Refuses a worktree in which this agent must not be started. */
export async function admitAgent(context: Context, task: Task, harness: string): Promise<void> {
  await wiringOf(findHarness(context, harness))?.admit?.(context, task);
}
