import type { Prewalk } from '../../agents/kind.ts';
import { agentKindOf, findHarness, PREWALKERS } from '../../agents/table.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import type { Profile } from '../../worker/record.schema.ts';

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
