// What did not become a wake. Trouble, which keeps the watcher from seeing something, never stops the rest and is
// reported once while it lasts. The triage log decides nothing, so a failure to write it stops nothing.

import { join } from 'node:path';
import { messageOf } from '../system/errors.ts';
import { oneLine } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { numberSetting } from '../task/settings.ts';
import { cleanField } from '../task/wake-queue.ts';
import { marker } from './marker.ts';
import type { Finding, Findings, Watch } from './watch.ts';
import { checkFinding } from './watch.ts';

const PREFIX = '.trouble-';
const RECOVERIES = 'recoveries';
const REPORTED = 'reported';
/** A fault that passes by itself, such as a record caught half-written, is not worth a supervisor's turn. */
const PATIENCE_MS = 60_000;

const metSinceSweep = new WeakMap<Watch, Set<string>>();

/** Runs an observer. If it fails, that is trouble with its subject: words for a person, such as `task fix-login`. */
export async function* guarded(
  watch: Watch,
  subject: string,
  observe: () => Findings,
): AsyncGenerator<Finding> {
  try {
    yield* observe();
  } catch (error) {
    yield* troubleWith(watch, subject, messageOf(error));
  }
}

/** A warning at first, and a wake once it has lasted. */
export function troubleWith(watch: Watch, subject: string, cause: string): Finding[] {
  const key = subject.replaceAll(' ', '-');
  const note = marker(watch, PREFIX + key);
  const text = `cannot watch ${subject}: ${oneLine(cause)}`;
  metSinceSweep.set(watch, (metSinceSweep.get(watch) ?? new Set<string>()).add(PREFIX + key));
  if (!note.exists()) {
    note.touch();
    watch.warn(text);
    logTriage(watch, text);
  }
  if (note.age() < PATIENCE_MS || note.text() === REPORTED) return [];
  return [checkFinding(`trouble:${key}`, text, () => note.write(`${REPORTED}\n`))];
}

/** An upgrade that leaves us unable to start a recovery is reported before one is needed. */
export function observeInstallation(watch: Watch): AsyncGenerator<Finding> {
  return guarded(watch, RECOVERIES, () => {
    watch.ownCommand('fm-control');
    return [];
  });
}

/** Whether the watcher's last pass found Node or this package missing. */
export function lacksInstallation(context: Context): boolean {
  return marker(context, PREFIX + RECOVERIES).exists();
}

/** After a whole pass over these names in state/: trouble that it did not meet is over. True if it met any. */
export function forgetPastTrouble(watch: Watch, names: readonly string[]): boolean {
  const met = metSinceSweep.get(watch);
  metSinceSweep.delete(watch);
  for (const name of names) if (name.startsWith(PREFIX) && !met?.has(name)) marker(watch, name).remove();
  return met !== undefined;
}

/** Why something did not become a wake. */
export function logTriage(context: Context, text: string): void {
  const maxBytes = numberSetting(context.env, 'FM_WATCH_TRIAGE_LOG_MAX_BYTES', 262_144);
  const line = `[${localTime(context.clock.now())}] ${cleanField(text)}`;
  appendBounded(context, '.watch-triage.log', line, maxBytes, 2000);
}

/** A full log keeps at most half its limit, or every later line would have it rewritten. */
export function appendBounded(
  { disk, home }: Context,
  name: string,
  line: string,
  maxBytes: number,
  keepLines: number,
): void {
  const path = join(home.state, name);
  try {
    disk.append(path, `${line}\n`);
    const size = disk.stat(path)?.size ?? 0;
    if (size < maxBytes) return;
    const tail = disk.readRange(path, size - Math.floor(maxBytes / 2), size)?.toString() ?? '';
    const kept = tail.split('\n').slice(1, -1).slice(-keepLines);
    disk.replace(path, `${kept.length > 0 ? kept.join('\n') : line}\n`);
  } catch {
    // The wake itself is in the queue.
  }
}

function localTime(now: number): string {
  const minutes = -new Date(now).getTimezoneOffset();
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16).replace(':', '');
  return `${new Date(now + minutes * 60_000).toISOString().slice(0, 19)}${minutes < 0 ? '-' : '+'}${offset}`;
}
