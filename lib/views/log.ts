// A task's timeline, as `fm-custody log` shows it.

import { join } from 'node:path';
import { countOf, localTime } from '../system/text.ts';
import { findArchive } from '../task/archive.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { TimelineEvent } from '../task/task.schema.ts';
import { requireTaskId, unknownTask } from '../task/task.ts';
import { readTimeline, unnotedStatusLines } from '../task/timeline.ts';
import { type Page, paint, paragraph, type Tone } from './page.ts';

const KIND_WIDTH = 'instruction'.length;

const PHASES: Readonly<Record<string, string>> = {
  reserved: 'the task is reserved for a relaunch',
  quiesced: 'the last checks begin, with a live worker frozen',
  stopping: 'stopping the old worker and all that it started',
  stopped: 'the old worker is proven gone, and its work is fingerprinted',
  published: 'the task record names the new generation',
  launched: 'the successor was launched in the same worktree',
  bound: 'the successor is running',
};

/** It needs no sound task record, and finds a retired task in the archive. */
export function readLog(context: Context, id: string): { retired: boolean; events: TimelineEvent[] } {
  if (context.disk.stat(taskPath(context.home, requireTaskId(id), 'meta'))) {
    const noted = readTimeline(context, id);
    return { retired: false, events: inOrder([...noted, ...unnotedStatusLines(context, id, noted)]) };
  }
  const archive = findArchive(context, id);
  if (archive === undefined) throw unknownTask(context, id);
  return { retired: true, events: inOrder(readTimeline(context, id, join(archive, 'recovery'))) };
}

/** The worker's lines are noted a little after they were written. */
function inOrder(events: readonly TimelineEvent[]): TimelineEvent[] {
  const ordered = events.filter(({ kind }) => kind !== 'status');
  for (const line of events.filter(({ kind }) => kind === 'status'))
    ordered.splice(ordered.findLastIndex(({ at }) => at <= line.at) + 1, 0, line);
  return ordered;
}

/** Checks that passed one after another are one step. */
export function groupChecks(events: readonly TimelineEvent[]): [TimelineEvent, ...TimelineEvent[]][] {
  const steps: [TimelineEvent, ...TimelineEvent[]][] = [];
  for (const event of events) {
    const step = steps.at(-1);
    if (step && isPassedCheck(step[0]) && isPassedCheck(event)) step.push(event);
    else steps.push([event]);
  }
  return steps;
}

export function foldChecks(events: readonly TimelineEvent[]): TimelineEvent[] {
  return groupChecks(events).map(([first, ...rest]) =>
    isPassedCheck(first) ? { ...first, text: `${countOf(rest.length + 1, 'check')} passed` } : first,
  );
}

export function renderLog(events: readonly TimelineEvent[], page: Page): string {
  const lines = events.flatMap((event, index) => {
    const { day, time } = localTime(event.at);
    const stamp = page.width === Infinity ? `${day} ${time}` : time;
    const padding = ' '.repeat(KIND_WIDTH - event.kind.length);
    const lead = `${paint(page, 'dim', stamp)}  ${paint(page, toneOf(event), event.kind)}${padding}  `;
    const line = paragraph(page, lead, stamp.length + KIND_WIDTH + 4, describeEvent(event), toneOf(event));
    const isNewDay = page.width !== Infinity && day !== localTime(events[index - 1]?.at ?? '').day;
    return isNewDay ? [paint(page, 'bold', day), line] : line;
  });
  return lines.join('\n');
}

export function describeEvent({ kind, text, result = '' }: TimelineEvent): string {
  if (kind === 'remedy') return `${result}: ${text}`;
  return kind === 'phase' && Object.hasOwn(PHASES, result) ? `${result}: ${PHASES[result]}` : text;
}

export function isPassedCheck({ kind, result }: TimelineEvent): boolean {
  return kind === 'check' && result === 'yes';
}

export function toneOf({ kind, result }: TimelineEvent): Tone {
  switch (kind) {
    case 'check':
      return result === 'yes' ? 'dim' : 'red';
    case 'incident':
    case 'remedy':
      return 'yellow';
    case 'phase':
      return result === 'failed' ? 'red' : undefined;
    case 'outcome':
      if (result === 'escalated') return 'red';
      return result === 'recovered' || result === 'completed' ? 'green' : 'yellow';
    default:
      return undefined;
  }
}
