// What the watcher's observers are given, and what they hand back.

import type { Authority } from '../claims/authority.ts';
import type { Context } from '../task/home.ts';
import type { Wake } from '../task/wake-queue.ts';
import type { Duties } from './duties.ts';
import type { Agenda } from './schedule.ts';
import type { WatchSettings } from './settings.ts';

/** `block` ends at the first wake, `once` after one pass, and `follow` when it is stopped. */
export type Mode = 'block' | 'once' | 'follow';

export interface Watch extends Context {
  readonly mode: Mode;
  readonly duties: Duties;
  readonly settings: WatchSettings;
  readonly agenda: Agenda;
  readonly authority: Authority;
  /** Tells whoever runs the watcher, and wakes nobody. */
  warn(text: string): void;
}

/** Something that the supervisor has to look at. */
export interface Finding {
  /** The line to print. It starts with `signal:`, `stale:`, `check:` or `heartbeat`. */
  readonly reason: string;
  /** Its first row's, unless this is given. Without either it is a check. */
  readonly kind?: Wake['kind'];
  /** The rows to queue. None if they are queued already. */
  readonly wakes: readonly Wake[];
  /** Keeps it from being found again. It runs after the rows are queued, so a crash repeats and never loses. */
  readonly commit?: () => unknown;
  /** The same for a finding whose only effect is its line. It runs once that has been printed. */
  readonly whenPrinted?: () => void;
  /** The tasks whose state the supervisor learns by it. */
  readonly tasks?: readonly string[];
}

/** An observer does no more than its consumer asks for: a blocking watcher takes one finding and ends. */
export type Findings = AsyncIterable<Finding> | Iterable<Finding>;

export function checkFinding(key: string, text: string, commit?: () => unknown): Finding {
  const reason = `check: ${text}`;
  return { reason, wakes: [{ kind: 'check', key, payload: reason }], commit };
}

export function staleFinding(id: string, window: string, detail?: string, commit?: () => unknown): Finding {
  const reason = detail === undefined ? `stale: ${window}` : `stale: ${window} (${detail})`;
  return { reason, wakes: [{ kind: 'stale', key: window, payload: reason }], commit, tasks: [id] };
}

/** Whole seconds with their unit, as reason lines give a time. */
export function seconds(milliseconds: number): string {
  return `${Math.floor(milliseconds / 1000)}s`;
}
