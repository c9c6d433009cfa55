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
  readonly wiringArgs: readonly string[];
}

export function launchArguments(
  harness: Harness,
  { model, effort, prompt, wiringArgs }: LaunchChoices,
): string[] {
  const fill = (template: readonly string[], name: string, value: string): string[] =>
    template.map((word) => word.split(`{${name}}`).join(value));
  const hasEffort = effort !== 'default' && (harness.efforts?.includes(effort) ?? true);
  return [
    ...(harness.args ?? []),
    ...(model === 'default' ? [] : fill(harness.modelArgs ?? [], 'model', model)),
    ...(hasEffort ? fill(harness.effortArgs ?? [], 'effort', effort) : []),
    ...wiringArgs,
    ...fill(harness.promptArgs ?? ['{prompt}'], 'prompt', prompt),
  ];
}
