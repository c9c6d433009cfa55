import { findExecutable, laterArguments, releaseProblem } from '../../agents/installation.ts';
import type { Prewalk } from '../../agents/kind.ts';
import { agentKindOf, findHarness, PREWALKERS, requireHarness } from '../../agents/table.ts';
import { Refusal } from '../../system/errors.ts';
import type { Environment } from '../../system/system.ts';
import type { Context } from '../../task/home.ts';
import type { ProfileChoice, Wish } from '../../task/host.ts';
import { metaLines } from '../../task/meta.ts';
import { configLine } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { lastProfile } from '../../worker/record.ts';
import { isRawCommand, resolveRawCommand } from './command.ts';
import { keepEnvironment } from './environment.ts';

export const EFFORTS = ['default', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

export async function chooseAgent(context: Context, wish: Wish): Promise<ProfileChoice> {
  const harness = await chooseHarness(context, wish.harness);
  if (harness === undefined) {
    const remedy = 'choose an agent with --harness, such as claude or pi, or name one in config/crew-harness';
    throw new Refusal('no-harness', remedy);
  }
  const usual = { harness, model: wish.model ?? 'default', effort: wish.effort ?? 'default' };
  return context.host.spawn?.substitute(context, wish, usual) ?? usual;
}

/** A harness's name, or a raw command. Undefined if nothing names one. */
export async function chooseHarness(
  context: Context,
  given: string | undefined,
): Promise<string | undefined> {
  if (given !== undefined) return normalizeHarness(given);
  const line = configLine(context, 'crew-harness')?.toLowerCase();
  const configured = line === 'default' ? undefined : line;
  return context.host.spawn?.defaultHarness(context, configured) ?? configured;
}

/** The raw command that we last started the task with, unless it has changed agents since. */
export function lastCommand(context: Context, { id, harness }: Task): string | undefined {
  const last = lastProfile(context, id);
  return last?.harness === harness ? last.command : undefined;
}

/** What a relaunch starts: a harness's name, or a raw command. */
export function nextHarness(context: Context, task: Task, given: string | undefined): string {
  return given ? normalizeHarness(given) : (lastCommand(context, task) ?? task.harness);
}

export function normalizeHarness(given: string): string {
  return isRawCommand(given) ? given : given.trim().toLowerCase();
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
  const { launch } = context.host;
  const hooks = launch?.hooksFor(context, chosen);
  if (hooks === undefined && chosen.command === undefined) requireOwnSignals(context, chosen.harness);
  const hooked = await hooks?.identify(context, id, { ...chosen, env });
  const identity = { ...chosen.identity, ...hooked, ...launch?.recordLines(context, meta), ...lines };
  return { ...chosen, ...keepEnvironment(context, chosen.harness, env), identity };
}

function requireOwnSignals(context: Context, name: string): void {
  const need = agentKindOf(findHarness(context, name))?.needsHost;
  if (need === undefined) return;
  throw new Refusal('harness-unsupported', `${name} reports its turns only in ${need}; choose another agent`);
}

/** Refuses a task, or a worktree, in which this agent must not be started. It changes nothing. */
export async function admitAgent(context: Context, task: Task, profile: Profile): Promise<void> {
  context.host.limits?.vetAgent(context, profile.command ?? profile.harness);
  await context.host.launch?.admit(context, task, profile);
  await agentKindOf(findHarness(context, profile.harness))?.admit?.(context, task);
}

/** Runs the host's installers for the agent, which may refuse. So it comes before any stop, and any record. */
export async function prepareAgent(context: Context, task: Task, profile: Profile): Promise<void> {
  const hooks = context.host.launch?.hooksFor(context, profile);
  const asPublished = { ...task, meta: [...task.meta, ...metaLines(profile.identity ?? {})] };
  await hooks?.prepare(context, asPublished);
}

function requireModelName(model: string): string {
  if (/^[^-\s\p{Cc}]\P{Cc}{0,255}$/u.test(model)) return model;
  const rule = 'up to 256 characters on one line, not starting with a dash';
  throw new Refusal('bad-model', `invalid model name ${JSON.stringify(model.slice(0, 80))}: use ${rule}`);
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
  const identity = (await agentKindOf(harness)?.identify?.(context, { executable, model, env })) ?? {};
  const args = await laterArguments(context, harness, executable);
  return { harness: harness.name, model, executable, args, identity };
}

export function requirePrewalk(context: Context, { harness, command }: Profile): Prewalk {
  const prewalk = command === undefined && agentKindOf(findHarness(context, harness))?.prewalk;
  if (prewalk) return prewalk;
  const rule = `--prewalk-into is only for ${PREWALKERS.join(', ')}`;
  throw new Refusal('bad-option', `${rule}, not ${command ?? harness}`);
}

/** The profile with that target, or with prewalk off if the agent does not have it. */
export async function withPrewalk(
  context: Context,
  profile: Profile,
  worktree: string,
  target: string,
  warn: (text: string) => void,
): Promise<Profile> {
  const { key, offArgs, findProblem } = requirePrewalk(context, profile);
  const problem = await findProblem(context, profile, worktree, target);
  if (problem === undefined) return { ...profile, identity: { ...profile.identity, [key]: target } };
  warn(`${profile.harness.toUpperCase()} prewalk target '${target}' will not be used: ${problem}`);
  return { ...profile, args: [...(profile.args ?? []), ...offArgs] };
}
