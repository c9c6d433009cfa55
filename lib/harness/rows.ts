import type { HarnessRow } from './harness.schema.ts';
import { BRIDGED_ROWS } from './rows/bridged.ts';
import { HOOKED_ROWS } from './rows/hooked.ts';
import { LOGGED_ROWS } from './rows/logged.ts';

export const ROWS: Readonly<Record<string, HarnessRow>> = { ...HOOKED_ROWS, ...LOGGED_ROWS, ...BRIDGED_ROWS };

/** FirstMate records a raw command under its program's name, and takes `claude-beta` for a `claude`. */
export const KNOWN_BY_PREFIX: readonly string[] = [
  'claude',
  'codex',
  'cursor',
  'grok',
  'kimi',
  'muse',
  'opencode',
];

/** Matches the command of a server that one agent starts and others go on using. No stop ends it. */
export const SHARED_SERVER = /^(codex app-server.* --managed-daemon|grok\S* agent leader\b)/;
