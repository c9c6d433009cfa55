import { join } from 'node:path';
import { RecordFile } from '../custody/record.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { type HarnessRow, harnessSchema } from './harness.schema.ts';
import { ROWS } from './rows.ts';

export interface Harness extends HarnessRow {
  readonly name: string;
}

/** The home's own row of that name, else ours. */
export function findHarness({ disk, home }: Context, name: string): Harness | undefined {
  if (!/^\w[\w.-]*$/.test(name)) return undefined;
  const custom = new RecordFile(disk, join(home.config, 'harnesses', `${name}.json`), harnessSchema).read();
  const row = custom ?? (Object.hasOwn(ROWS, name) ? ROWS[name] : undefined);
  return row && { ...row, name };
}

export function requireHarness(context: Context, name: string): Harness {
  const harness = findHarness(context, name);
  if (harness) return harness;
  const remedy = `use one of ${Object.keys(ROWS).join(', ')}, or describe it in config/harnesses/<name>.json`;
  throw new Refusal('unknown-harness', `unknown harness ${JSON.stringify(name)}: ${remedy}`);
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
  return [
    ...(harness.args ?? []),
    ...(model === 'default' ? [] : fill(harness.modelArgs ?? [], 'model', model)),
    ...(effort === 'default' ? [] : fill(harness.effortArgs ?? [], 'effort', effort)),
    ...wiringArgs,
    ...fill(harness.promptArgs ?? ['{prompt}'], 'prompt', prompt),
  ];
}
