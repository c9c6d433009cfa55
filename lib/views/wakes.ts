// The wake queue for a person: one line for each piece of news, by task rather than by file.

import { localTime } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import { lastStatusLine } from '../task/status-log.ts';
import type { QueuedWake, Wake } from '../task/wake-queue.ts';
import { reasonOf } from '../watch/deliver.ts';
import { signallerOf } from '../watch/fleet.ts';
import { type Page, paint, paragraph } from './page.ts';

const STALE = /^stale: [^:]+:fm-(\S+)(?: \((.+)\))?$/;

/** Oldest first. A task's signals are one piece of news, and a quiet screen does not hide an earlier death. */
export function newsAmong(wakes: readonly QueuedWake[]): QueuedWake[] {
  const latest = new Map<string, QueuedWake>();
  for (const wake of wakes) {
    const subject =
      signallingTask(wake) ?? `${wake.kind} ${wake.key} ${STALE.exec(wake.payload)?.[2] === undefined}`;
    latest.delete(subject);
    latest.set(subject, wake);
  }
  return [...latest.values()];
}

export function describeNews(context: Context, wake: Wake): string {
  const [, quiet, cause = 'its screen has stopped changing'] = STALE.exec(wake.payload) ?? [];
  if (quiet !== undefined) return `${quiet}: ${cause}`;
  const id = signallingTask(wake);
  if (id === undefined) return reasonOf(wake).replace(/^check: /, '');
  const hasLog = context.disk.stat(taskPath(context.home, id, 'status'))?.kind === 'file';
  const line = hasLog ? lastStatusLine(context, id).slice(0, 1000) : '';
  return line === '' ? `${id} ended a turn` : `${id} last said ${line}`;
}

export function renderNews(context: Context, news: readonly QueuedWake[], page: Page): string {
  const width = String(news.at(-1)?.seq).length;
  const lines = news.map((wake) => {
    const { day, time } = localTime(wake.epoch * 1000);
    const stamp =
      page.width === Infinity || day !== localTime(context.clock.now()).day ? `${day} ${time}` : time;
    const lead = `${String(wake.seq).padStart(width)}  ${paint(page, 'dim', stamp)}  `;
    return paragraph(page, lead, width + stamp.length + 4, describeNews(context, wake));
  });
  return lines.join('\n');
}

function signallingTask({ kind, key }: Wake): string | undefined {
  return kind === 'signal' ? signallerOf(key) : undefined;
}
