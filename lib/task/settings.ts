// Settings from the environment and from config/. docs/reference.md lists them.
import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Environment } from '../system/system.ts';
import { decodeText, filledLines } from '../system/text.ts';
import type { Context } from './home.ts';

/** As in FirstMate, a value that is not a plain number means the default. */
export function numberSetting(env: Environment, name: string, fallback: number): number {
  const text = env[name]?.trim() ?? '';
  return /^(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : fallback;
}

/** A setting given in seconds, as milliseconds. */
export function durationSetting(env: Environment, name: string, fallbackSeconds: number): number {
  return numberSetting(env, name, fallbackSeconds) * 1000;
}

/** How long an agent's word that it is in a turn is believed. */
export function busyTurnLimitMs(env: Environment): number {
  return durationSetting(env, 'FM_BUSY_TURN_MAX_SECS', 3600);
}

/** The first line of `config/<name>` that is neither blank nor a comment. */
export function configLine(context: Context, name: string): string | undefined {
  return configLines(context, name)?.find(isSetting);
}

/** Every such line. */
export function configList(context: Context, name: string): string[] {
  return configLines(context, name)?.filter(isSetting) ?? [];
}

/**
 * One of the given words, in any letter case. The first is the default, for a file that is absent or only
 * comments. An empty one may have been cut short, so what it said is unknown.
 */
export function configWord<const W extends string>(
  context: Context,
  name: string,
  words: readonly [W, ...W[]],
): W {
  const lines = configLines(context, name);
  const given = lines?.length === 0 ? '' : (lines?.find(isSetting) ?? words[0]);
  const word = words.find((candidate) => candidate === given.toLowerCase());
  if (word !== undefined) return word;
  const problem = `${join(context.home.config, name)} ${given ? `holds ${JSON.stringify(given)}` : 'is empty'}`;
  throw new Refusal('bad-config', { problem, remedy: `write one of: ${words.join(', ')}` });
}

function configLines({ disk, home }: Context, name: string): string[] | undefined {
  const path = join(home.config, name);
  const bytes = disk.read(path);
  return bytes && filledLines(decodeText(bytes, path));
}

function isSetting(line: string): boolean {
  return !line.startsWith('#');
}
