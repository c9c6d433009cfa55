// Which agent a task gets.
import { join } from 'node:path';
import { findOutage, readFallback } from '../firstmate/fallback.ts';
import { runSibling } from '../firstmate/siblings.ts';
import { requireHarness } from '../harness/harness.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { configLine } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { lastProfile } from '../worker/binding.ts';
import type { ProfileChoice } from './profile.ts';
import { isRawCommand } from './raw.ts';

/** What the caller asked for, of a first spawn or a relaunch. */
export type Wish = Readonly<Partial<Record<'harness' | 'model' | 'effort', string | undefined>>>;

export async function chooseAgent(context: Context, wish: Wish): Promise<ProfileChoice> {
  const harness = await chooseHarness(context, wish.harness);
  if (harness === undefined) {
    const remedy = 'choose an agent with --harness, such as claude or pi, or name one in config/crew-harness';
    throw new Refusal('no-harness', remedy, 'usage');
  }
  const usual = { harness, model: wish.model ?? 'default', effort: wish.effort ?? 'default' };
  const fallback = wish.harness === undefined && (await readFallback(context));
  if (!fallback) return usual;
  // A mistake in it must not wait for the day on which it is needed.
  requireHarness(context, fallback.harness);
  const outage = wish.model === undefined && (await findOutage(context, harness));
  if (!outage) return { ...usual, lines: { crew_model_source: 'primary' } };
  return {
    harness: fallback.harness,
    model: fallback.model ?? 'default',
    effort: wish.effort ?? fallback.effort ?? 'default',
    lines: { crew_model_source: 'fallback', crew_fallback_reason: outage },
  };
}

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
