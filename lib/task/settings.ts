// Settings from the environment and from config/. docs/reference.md lists them.
import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Environment } from '../system/system.ts';
import { decodeText } from '../system/text.ts';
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
export function configLine({ disk, home }: Context, name: string): string | undefined {
  const path = join(home.config, name);
  const bytes = disk.read(path);
  const lines = bytes ? decodeText(bytes, path).split('\n') : [];
  return lines.map((line) => line.trim()).find((line) => line !== '' && !line.startsWith('#'));
}

/** One of the given words, in any letter case. The first is the default. */
export function configWord<const W extends string>(
  context: Context,
  name: string,
  words: readonly [W, ...W[]],
): W {
  const given = configLine(context, name) ?? words[0];
  const word = words.find((candidate) => candidate === given.toLowerCase());
  if (word !== undefined) return word;
  const path = join(context.home.config, name);
  throw new Refusal(
    'bad-config',
    `${path} holds ${JSON.stringify(given)}; write one of: ${words.join(', ')}`,
    'usage',
  );
}
