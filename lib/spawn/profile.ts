import { resolve } from 'node:path';
import { bridgeOf } from '../firstmate/bridges/bridges.ts';
import { requireEquippable } from '../firstmate/equipment.ts';
import { vetRawCommand } from '../firstmate/raw-guard.ts';
import { chooseTraceparent } from '../firstmate/tracing.ts';
import { findExecutable } from '../harness/executable.ts';
import { findHarness, requireHarness } from '../harness/harness.ts';
import { laterArguments, releaseProblem } from '../harness/release.ts';
import { wiringOf } from '../harness/wiring.ts';
import type { RecordLines } from '../harness/wirings/wiring.ts';
import { Refusal } from '../system/errors.ts';
import type { Environment } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import { metaLines } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import type { Profile } from '../worker/binding.schema.ts';
import { isRawCommand, resolveRawCommand } from './raw.ts';

export const EFFORTS = ['default', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

const DIRECTORY = /_(HOME|DIR|ROOT_OVERRIDE)$/;

export interface ProfileChoice extends Pick<Profile, 'harness' | 'model' | 'effort'> {
  /** Further lines for the task record. */
  readonly lines?: RecordLines | undefined;
}

/** Settles what a launch will run, and refuses now whatever would make it fail later. */
export async function resolveProfile(
  context: Context,
  { id, meta }: Pick<Task, 'id' | 'meta'>,
  { lines, ...choice }: ProfileChoice,
  env: Environment,
): Promise<Profile> {
  const program = await (isRawCommand(choice.harness)
    ? resolveRawCommand(context, choice.harness, env)
    : resolveAgent(context, choice, env));
  const chosen: Omit<Profile, 'inherited'> = { ...choice, ...program };
  const bridged = await bridgeOf(context, chosen)?.identify(context, id, { ...chosen, env });
  const inherited = inheritance(context, chosen.harness, env);
  const traceparent = chooseTraceparent(context, meta);
  const identity = { ...chosen.identity, ...bridged, ...(traceparent && { traceparent }), ...lines };
  return { ...chosen, inherited, identity };
}

/** Refuses a task, or a worktree, in which this agent must not be started. It changes nothing. */
export async function admitAgent(context: Context, task: Task, profile: Profile): Promise<void> {
  const { harness, command, inherited } = profile;
  requireEquippable(context, task, command ?? harness);
  if (command !== undefined) await vetRawCommand(context, task, command, inherited.PATH ?? '');
  await wiringOf(findHarness(context, harness))?.admit?.(context, task);
}

/** Runs the checkout's installers for the agent, which may refuse. So it comes before any stop, and any record. */
export async function prepareAgent(context: Context, task: Task, profile: Profile): Promise<() => void> {
  const bridge = bridgeOf(context, profile);
  const asPublished = { ...task, meta: [...task.meta, ...metaLines(profile.identity ?? {})] };
  await bridge?.prepare(context, asPublished);
  return () => bridge?.remove(context, asPublished);
}

/** A pane has the environment of the tmux server, not ours, and starts in another directory. */
function inheritance(context: Context, harness: string, env: Environment): Record<string, string> {
  const inherited: Record<string, string> = {};
  for (const name of ['PATH', ...(findHarness(context, harness)?.inherit ?? [])]) {
    const value = env[name];
    if (value)
      inherited[name] = DIRECTORY.test(name) && !/^[/~]/.test(value) ? resolve(context.cwd, value) : value;
  }
  return inherited;
}

function requireModelName(model: string): string {
  if (/^[^-\s\p{Cc}]\P{Cc}{0,255}$/u.test(model)) return model;
  const rule = 'up to 256 characters on one line, not starting with a dash';
  throw new Refusal(
    'bad-model',
    `invalid model name ${JSON.stringify(model.slice(0, 80))}: use ${rule}`,
    'usage',
  );
}

async function resolveAgent(
  context: Context,
  choice: ProfileChoice,
  env: Environment,
): Promise<Pick<Profile, 'harness' | 'model' | 'executable' | 'args' | 'identity'>> {
  const harness = requireHarness(context, choice.harness);
  const model = requireModelName((choice.model === 'default' && harness.defaultModel) || choice.model);
  const executable = await findExecutable(context, harness, env);
  if (executable === undefined) {
    const remedy = 'install it, or choose another agent with --harness';
    throw new Refusal('harness-missing', `${harness.executable} is not on PATH; ${remedy}`);
  }
  const problem = await releaseProblem(context, harness, executable);
  if (problem !== undefined) throw new Refusal('harness-unsupported', problem);
  const identity = (await wiringOf(harness)?.identify?.(context, { executable, model, env })) ?? {};
  const args = await laterArguments(context, harness, executable);
  return { harness: harness.name, model, executable, args, identity };
}
