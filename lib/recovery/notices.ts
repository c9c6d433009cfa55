// state/.notices/: alerts on their way to config/notify. Each is stored first and removed only once the
// command has accepted it. A process of its own delivers them, so a command that hangs holds nothing up.

import { dirname, join } from 'node:path';
import type { LockSpec } from '../custody/locks.ts';
import { RecordFile } from '../custody/record.ts';
import { timestamp } from '../system/clock.ts';
import { oneLine, sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { detachOwn } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import { durationSetting } from '../task/settings.ts';
import { noteEvents } from '../task/timeline.ts';
import { tellSupervisor } from '../task/wake-queue.ts';
import { type Notice, noticeSchema } from './notice.schema.ts';
import type { TaskVerdict } from './records.schema.ts';
import type { Verdict } from './verdict.ts';

const LONGEST_PAUSE_MS = 900_000;

export function notifyPath({ home }: Context): string {
  return join(home.config, 'notify');
}

export function noticePath({ home }: Context, ...inside: string[]): string {
  return join(home.state, '.notices', ...inside);
}

export function noticeLock({ home }: Context): LockSpec {
  return { rank: 'housekeeping', path: join(home.state, '.notices.lock'), waitMs: 5000 };
}

export interface Alert extends Pick<TaskVerdict, 'state' | 'why' | 'next_action'> {
  readonly code: string;
  /** Tells it from other alerts with that code. */
  readonly subject: string;
  readonly evidence?: string;
}

/** Repeating it after a crash adds nothing. */
export function storeNotice(context: Context, id: string, alert: Alert): void {
  const { code, subject, state, why, evidence = null } = alert;
  if (context.disk.stat(notifyPath(context)) === undefined && context.host.upkeep) return;
  const next_action = alert.next_action ?? 'nothing';
  const opening = { done: 'is done', unknown: 'cannot be seen' }[state as string] ?? 'needs you';
  const escalation = {
    version: 1,
    id: `${subject}-${code}`,
    at: timestamp(context.clock),
    home: context.home.directory,
    task: id,
    incident: subject,
    reason: code,
    detail: why,
    next_action,
    evidence,
    text: oneLine(`Task ${id} ${opening}: ${why.slice(0, 1000)}. Next: ${next_action}`),
  } as const;
  noticeFile(context, `${escalation.id}.json`).create({
    version: 1,
    escalation,
    tries: 0,
    tried: null,
    problem: '',
  });
}

/** For a verdict, which is found again at every look. It is told only the first time. */
export async function alertOnce(
  context: Context,
  id: string,
  verdict: Verdict,
  wakes: boolean,
): Promise<void> {
  if (verdict.news === undefined) return;
  const { code } = verdict.news;
  const subject = `alert-${sha256(JSON.stringify([id, verdict.news.subject])).slice(0, 12)}`;
  const told = taskPath(context.home, id, 'recovery', 'alerts', `${subject}-${code}`);
  if (context.disk.stat(told)) return;
  if (context.host.upkeep === undefined) storeNotice(context, id, { ...verdict, code, subject });
  const text = oneLine(`${id} needs you (${code}): ${verdict.why}`);
  if (wakes) await tellSupervisor(context, `alert:${id}`, text);
  noteEvents(context, id, {
    kind: 'notice',
    code,
    result: verdict.state,
    text: `you are told: ${verdict.why}`,
  });
  context.disk.makeDirectory(dirname(told));
  context.disk.touch(told);
  await startDelivery(context);
}

export function listNotices(context: Context): RecordFile<Notice>[] {
  const names = context.disk.list(noticePath(context)).filter((name) => name.endsWith('.json'));
  return names.map((name) => noticeFile(context, name));
}

/** The pause after a failure doubles each time. */
export function isDue({ clock, env }: Context, { tries, tried }: Notice): boolean {
  const pauseMs = durationSetting(env, 'FM_NOTIFY_RETRY_SECS') * 2 ** Math.min(tries - 1, 20);
  return tried === null || clock.since(tried) >= Math.min(pauseMs, LONGEST_PAUSE_MS);
}

/** Starts a delivery if one is due and none is under way. It waits for nothing. */
export async function startDelivery(context: Context): Promise<void> {
  const notices = listNotices(context).flatMap((file) => file.readIfSound() ?? []);
  if (!notices.some((notice) => isDue(context, notice))) return;
  if (context.locks.isHeld(noticeLock(context))) return;
  await detachOwn(context, 'fm-custody', 'notify', 'due');
}

function noticeFile(context: Context, name: string): RecordFile<Notice> {
  return new RecordFile(context.disk, noticePath(context, name), noticeSchema);
}
