import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { readCustomRow } from './custom-row.ts';
import type { HarnessRow } from './harness.schema.ts';
import { KNOWN_BY_PREFIX, ROWS } from './rows.ts';

export interface Harness extends HarnessRow {
  readonly name: string;
}

/** The row that tells how to read and control an agent that is recorded under this name. */
export function findHarness(context: Context, name: string): Harness | undefined {
  return (
    findRow(context, name) ?? findRow(context, KNOWN_BY_PREFIX.find((row) => name.startsWith(row)) ?? '')
  );
}

/** The row to launch. A name that only begins like a row's stands for a command that we cannot rebuild. */
export function requireHarness(context: Context, name: string): Harness {
  const harness = findRow(context, name);
  if (harness) return harness;
  const remedy = `use one of ${Object.keys(ROWS).join(', ')}, or describe it in config/harnesses/<name>.json`;
  throw new Refusal('unknown-harness', `unknown harness ${JSON.stringify(name)}: ${remedy}`);
}

/** The home's own row of that name, else ours. */
export function findRow({ disk, home }: Context, name: string): Harness | undefined {
  if (!/^\w[\w.-]*$/.test(name)) return undefined;
  const row =
    readCustomRow(disk, join(home.config, 'harnesses'), name) ??
    (Object.hasOwn(ROWS, name) ? ROWS[name] : undefined);
  return row && { ...row, name };
}

export interface LaunchChoices {
  /** `default` passes no flag. */
  readonly model: string;
  readonly effort: string;
  readonly prompt: string;
  readonly worktree: string;
  readonly brief: string;
  readonly wiringArgs: readonly string[];
}

export function launchArguments(harness: Harness, choices: LaunchChoices): string[] {
  const { prompt, worktree, brief, wiringArgs } = choices;
  const { modelArgs, effortArgs } = choiceArguments(harness, choices);
  const promptArgs = harness.promptArgs ?? (harness.typedPrompt ? [] : ['{prompt}']);
  return [
    ...fill(harness.args, { worktree, brief }),
    ...modelArgs,
    ...effortArgs,
    ...wiringArgs,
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
