// The command line that a row describes.
import type { Session } from './events.ts';
import type { Harness } from './table.ts';

export interface LaunchChoices {
  /** `default` passes no flag. */
  readonly model: string;
  readonly effort: string;
  readonly prompt: string;
  readonly worktree: string;
  readonly brief: string;
  readonly extraArgs: readonly string[];
  readonly resumes?: Session | undefined;
}

export function launchArguments(harness: Harness, choices: LaunchChoices): string[] {
  const { prompt, worktree, brief, extraArgs, resumes } = choices;
  const { modelArgs, effortArgs } = choiceArguments(harness, choices);
  const promptArgs =
    resumes && harness.resumeDropsPrompt
      ? []
      : (harness.promptArgs ?? (harness.typedPrompt ? [] : ['{prompt}']));
  return [
    ...fill(harness.args, { worktree, brief }),
    ...modelArgs,
    ...effortArgs,
    ...extraArgs,
    ...(resumes ? fill(harness.resumeArgs, { session: resumes.id, log: resumes.log ?? '' }) : []),
    ...fill(promptArgs, { worktree, brief, prompt }),
  ];
}

export function choiceArguments(
  harness: Harness,
  { model, effort: chosen }: Pick<LaunchChoices, 'model' | 'effort'>,
): { modelArgs: string[]; effortArgs: string[] } {
  const effort = effortOf(harness, chosen);
  return {
    modelArgs:
      model === 'default' ? [] : fill(harness.modelArgs, { model, '-effort': effort ? `-${effort}` : '' }),
    effortArgs: effort ? fill(harness.effortArgs, { effort }) : [],
  };
}

/** The agent's own word for an effort. Undefined for `default`, and for one that it lacks. */
export function effortOf({ efforts, effortNames }: Harness, effort: string): string | undefined {
  if (effort === 'default' || efforts?.includes(effort) === false) return undefined;
  return effortNames?.[effort] ?? effort;
}

/** One pass, so that a value that looks like a placeholder stays text. */
function fill(template: readonly string[] | undefined, values: Readonly<Record<string, string>>): string[] {
  return (template ?? []).map((word) =>
    word.replace(/\{(-?[a-z]+)\}/g, (whole, name) =>
      Object.hasOwn(values, name) ? `${values[name]}` : whole,
    ),
  );
}
