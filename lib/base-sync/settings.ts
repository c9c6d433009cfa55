// Settings come from Git's configuration, which a commit on the branch cannot change.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { readGitConfig } from '../system/git.ts';
import type { CheckName, Run } from './run.schema.ts';

export interface Settings {
  /** A check that is not configured has no commands. */
  readonly checks: Readonly<Record<CheckName, string[]>>;
  readonly fixer: string | undefined;
  readonly push: boolean;
  readonly closeIntegrated: boolean;
  readonly limits: Run['limits'];
  readonly timeoutMs: number;
  /** The URL of each remote, as configured. */
  readonly remotes: ReadonlyMap<string, string>;
}

type Values = readonly (string | undefined)[];

const SECTION = 'fm-base-sync.';
const KEYS = [
  'gate',
  'e2e',
  'review',
  'fixer',
  'push',
  'closeIntegrated',
  'conflictRounds',
  'reviewRounds',
  'gateFixRounds',
  'timeout',
] as const;
type Key = (typeof KEYS)[number];

const MAX_ROUNDS = 100;
const MAX_TIMEOUT_SECONDS = 7 * 24 * 3600;

export async function readSettings({ git, repository }: Workplace): Promise<Settings> {
  const config = await readGitConfig(git, repository);
  const nameOf = (key: Key): string => `${SECTION}${key.toLowerCase()}`;
  const stray = [...config.keys()].find(
    (name) => name.startsWith(SECTION) && !KEYS.map(nameOf).includes(name),
  );
  if (stray) throw badSetting(`${stray} is not a setting; the settings are ${KEYS.join(', ')}`);

  const values = (key: Key): Values => config.get(nameOf(key))?.map((value) => value?.trim()) ?? [];
  const count = (key: Key, fallback: number, least: number, most: number): number =>
    parseCount(key, values(key).length === 0 ? `${fallback}` : (values(key).at(-1) ?? ''), least, most);
  return {
    checks: {
      review: commandsIn(values('review').slice(-1)),
      e2e: commandsIn(values('e2e')),
      gate: commandsIn(values('gate')),
    },
    fixer: values('fixer').at(-1) || undefined,
    push: parseSwitch('push', values('push')),
    closeIntegrated: parseSwitch('closeIntegrated', values('closeIntegrated')),
    limits: {
      conflict: count('conflictRounds', 3, 0, MAX_ROUNDS),
      review: count('reviewRounds', 3, 1, MAX_ROUNDS),
      gate: count('gateFixRounds', 1, 0, MAX_ROUNDS),
    },
    timeoutMs: count('timeout', 1800, 1, MAX_TIMEOUT_SECONDS) * 1000,
    remotes: new Map([...config].flatMap(remoteIn)),
  };
}

export function requireGate({ checks }: Settings): void {
  if (checks.gate.length > 0) return;
  throw badSetting(`no gate is configured; add one, such as: git config ${SECTION}gate 'make test'`);
}

export function requireRemote({ remotes }: Settings, remote: string): void {
  if (remotes.has(remote)) return;
  throw badSetting(`this repository has no remote ${remote}; name one of its remotes with --remote`);
}

/** A blank command would pass without checking anything. */
function commandsIn(values: Values): string[] {
  return values.flatMap((value) => value || []);
}

function remoteIn([key, urls]: [string, Values]): [string, string][] {
  const name = /^remote\.(.+)\.url$/.exec(key)?.[1];
  const url = urls.map((each) => each?.trim()).find(Boolean);
  return name && url ? [[name, url]] : [];
}

function parseSwitch(key: Key, values: Values): boolean {
  // To Git, a key without a value is true.
  const text = values.length === 0 ? 'false' : (values.at(-1) ?? 'true');
  if (/^(true|yes|on|1)$/i.test(text)) return true;
  if (/^(false|no|off|0|)$/i.test(text)) return false;
  throw badSetting(`${SECTION}${key} takes true or false, not ${JSON.stringify(text)}`);
}

function parseCount(key: Key, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw badSetting(
    `${SECTION}${key} takes a whole number from ${least} to ${most}, not ${JSON.stringify(text)}`,
  );
}

function badSetting(message: string): Refusal {
  return new Refusal('bad-config', message, 'usage');
}
