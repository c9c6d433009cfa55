// Which agent a new task gets.
import { join } from 'node:path';
import { runSibling } from '../firstmate/siblings.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { configLine } from '../task/settings.ts';
import { isRawCommand } from './raw.ts';

/** A harness's name, or a raw command. Undefined if nothing names one. */
export async function chooseHarness(
  context: Context,
  given: string | undefined,
): Promise<string | undefined> {
  const { disk, home } = context;
  if (given !== undefined) return normalizeHarness(given);
  if (home.checkout && disk.stat(join(home.config, 'crew-dispatch.json'))) {
    const remedy = 'pass an explicit harness resolved from the dispatch rules';
    throw new Refusal('no-harness', `config/crew-dispatch.json is active - ${remedy}`, 'usage');
  }
  const configured = configLine(context, 'crew-harness')?.toLowerCase() ?? 'default';
  if (configured !== 'default') return configured;
  // In a checkout the crew uses the supervisor's own agent.
  const own = (await runSibling(context, 'fm-harness.sh', ['crew'], { timeoutMs: 30_000 })).stdout.trim();
  return own === '' || own === 'unknown' ? undefined : own;
}

export function normalizeHarness(given: string): string {
  return isRawCommand(given) ? given : given.trim().toLowerCase();
}
