// What happened to a task, for people. No decision reads it, so failing to write it stops nothing.

import { dirname, join } from 'node:path';
import type { Check } from '../custody/probe.ts';
import { parseJson } from '../custody/schema.ts';
import { readTail } from '../system/disk.ts';
import { unless } from '../system/errors.ts';
import type { Context } from './home.ts';
import { taskPath } from './paths.ts';
import { isWorkerLine, statusLinesFrom } from './status-log.ts';
import { type TimelineEvent, timelineEventSchema } from './task.schema.ts';

const ROTATE_AT_BYTES = 256 * 1024;
const MAX_STATUS_BYTES = 32 * 1024;

// Lines that 0.1.0 stored have their facts only at the start of their text.
const FACTS_IN_FIRST_RELEASE: Partial<Record<TimelineEvent['kind'], RegExp>> = {
  instruction: /^(?<record>[^:]+):/,
  ring: /^(?<result>[\w-]+):/,
  check: /^[\w-]+: (?<result>\w+)/,
  phase: /^(?<result>\w+)/,
  outcome: /^(?<result>\S+)/,
};

export function noteEvents(
  context: Context,
  id: string,
  ...events: (Omit<TimelineEvent, 'version' | 'at'> & { at?: string })[]
): void {
  const { disk, clock } = context;
  const [earlier, current] = timelinePaths(taskPath(context.home, id, 'recovery'));
  const at = new Date(clock.now()).toISOString();
  unless(['ENOSPC', 'EDQUOT', 'EROFS', 'EACCES', 'EPERM'], () => {
    disk.makeDirectory(dirname(current));
    if ((disk.stat(current)?.size ?? 0) > ROTATE_AT_BYTES) disk.rename(current, earlier);
    disk.append(current, events.map((event) => `${JSON.stringify({ version: 1, at, ...event })}\n`).join(''));
  });
}

export function noteChecks(context: Context, id: string, checks: readonly Check[], incident?: string): void {
  const events = checks.map(({ name, answer, reason }) => {
    return { kind: 'check' as const, text: `${name}: ${answer}, ${reason}`, result: answer, incident };
  });
  noteEvents(context, id, ...events);
}

/** A status line has no time of its own, so the watcher gives each the time of the log as it finds it. */
export function noteStatusLines(context: Context, id: string): void {
  const { disk, home } = context;
  const writtenNs = disk.stat(taskPath(home, id, 'status'))?.modifiedNs;
  const path = taskPath(home, id, 'recovery', 'status-noted');
  if (writtenNs === undefined || writtenNs < (disk.stat(path)?.modifiedNs ?? 0n)) return;
  noteEvents(context, id, ...unnotedStatusLines(context, id, readTimeline(context, id)));
  unless(['ENOSPC', 'EDQUOT', 'EROFS', 'EACCES', 'EPERM'], () => disk.touch(path));
}

/** The worker's lines that the timeline lacks. */
export function unnotedStatusLines(
  context: Context,
  id: string,
  events: readonly TimelineEvent[],
): TimelineEvent[] {
  const {
    size: logEnd = 0,
    modifiedMs = 0,
    kind,
  } = context.disk.stat(taskPath(context.home, id, 'status')) ?? {};
  const start = Math.max(events.findLast((event) => event.logEnd)?.logEnd ?? 0, logEnd - MAX_STATUS_BYTES);
  const lines = kind === 'file' ? statusLinesFrom(context, id, start).filter(isWorkerLine) : [];
  const at = new Date(modifiedMs).toISOString();
  return lines.map((line) => ({ version: 1, at, kind: 'status', text: line.slice(0, 1000), logEnd }));
}

/** Oldest first. A line that a crash cut short is left out. `directory` is for an archived task. */
export function readTimeline(
  context: Context,
  id: string,
  directory = taskPath(context.home, id, 'recovery'),
): TimelineEvent[] {
  const lines = timelinePaths(directory).flatMap(
    (path) => context.disk.read(path)?.toString().split('\n') ?? [],
  );
  return lines.flatMap(parseEvent);
}

/** Its cost does not grow with the timeline. */
export function lastEvent({ disk, home }: Context, id: string): TimelineEvent | undefined {
  const [, path] = timelinePaths(taskPath(home, id, 'recovery'));
  return parseEvent(readTail(disk, path, 4096).trimEnd().split('\n').at(-1) ?? '')[0];
}

function parseEvent(line: string): TimelineEvent[] {
  const event = parseJson(timelineEventSchema, Buffer.from(line)).value;
  if (event === undefined) return [];
  if (event.record !== undefined || event.result !== undefined) return [event];
  return [{ ...event, ...FACTS_IN_FIRST_RELEASE[event.kind]?.exec(event.text)?.groups }];
}

function timelinePaths(directory: string): [string, string] {
  return [join(directory, 'timeline.1.jsonl'), join(directory, 'timeline.jsonl')];
}
