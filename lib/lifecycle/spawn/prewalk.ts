import { Refusal } from '../../system/errors.ts';
import { describeFailure } from '../../system/programs.ts';
import { parseJson } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import type { Profile } from '../../worker/record.schema.ts';

export function requirePrewalkable({ harness, command }: Profile): void {
  if (harness !== 'omp' || command !== undefined)
    throw new Refusal('bad-option', `--prewalk-into is only for omp, not ${command ?? harness}`, 'usage');
}

/**
 * The profile with that target, or with prewalk off if OMP does not have it. OMP is run in the worktree, whose
 * settings count, so the agent must have been admitted there.
 */
export async function withPrewalk(
  context: Context,
  profile: Profile,
  worktree: string,
  target: string,
  warn: (text: string) => void,
): Promise<Profile> {
  const problem = await findProblem(context, profile, worktree, target);
  if (problem === undefined) return { ...profile, identity: { ...profile.identity, prewalk_into: target } };
  warn(`OMP prewalk target '${target}' will not be used: ${problem}`);
  return { ...profile, args: [...(profile.args ?? []), '--no-prewalk'] };
}

async function findProblem(
  { programs }: Context,
  { executable, inherited }: Profile,
  cwd: string,
  target: string,
): Promise<string | undefined> {
  const outcome = await programs.run(executable, ['models', '--json'], {
    cwd,
    env: inherited,
    timeoutMs: 60_000,
  });
  if (outcome.exitCode !== 0) return describeFailure('omp models', outcome);
  const models: unknown = parseJson(outcome.stdout)?.models;
  if (!Array.isArray(models)) return 'omp listed no models';
  const targets = models.flatMap(({ selector, thinking }) => [
    selector,
    ...[thinking ?? []].flat().map((effort) => `${selector}:${effort}`),
  ]);
  return targets.includes(target) ? undefined : 'omp lists no such model, or not with that effort';
}
