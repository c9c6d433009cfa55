// state/.notices/: escalations on their way to config/notify. Each is stored first and removed only once the
// command has accepted it. A process of its own delivers them, so a command that hangs holds nothing up.
import { join } from 'node:path';
import type { LockSpec } from '../custody/locks.ts';
import { RecordFile } from '../custody/record.ts';
import { timestamp } from '../system/clock.ts';
import { oneLine } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { nextAction } from './next-action.ts';
import { type Notice, noticeSchema } from './notice.schema.ts';
import type { Standing } from './records.schema.ts';
import { evidencePath } from './records.ts';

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

/** Repeating it after a crash adds nothing. */
export function storeNotice(context: Context, task: Task, standing: Standing): void {
  if (context.disk.stat(notifyPath(context)) === undefined) return;
  const { incident, reason, detail } = standing;
  const next_action = nextAction(task, standing);
  const escalation = {
    version: 1,
    id: `${incident.id}-${reason}`,
    at: timestamp(context.clock),
    home: context.home.directory,
    task: task.id,
    incident: incident.id,
    reason,
    detail,
    next_action,
    evidence: evidencePath(context, task.id, incident.id),
    text: oneLine(`Task ${task.id} needs you: ${detail.slice(0, 1000)}. Next: ${next_action}`),
  } as const;
  noticeFile(context, `${escalation.id}.json`).create({
    version: 1,
    escalation,
    tries: 0,
    tried: null,
    problem: '',
  });
}

export function listNotices(context: Context): RecordFile<Notice>[] {
  const names = context.disk.list(noticePath(context)).filter((name) => name.endsWith('.json'));
  return names.map((name) => noticeFile(context, name));
}

/** The pause after a failure doubles each time. */
export function isDue({ clock, env }: Context, { tries, tried }: Notice): boolean {
  const pauseMs = durationSetting(env, 'FM_NOTIFY_RETRY_SECS', 15) * 2 ** Math.min(tries - 1, 20);
  return tried === null || clock.since(tried) >= Math.min(pauseMs, LONGEST_PAUSE_MS);
}

/** Starts a delivery if one is due and none is under way. It waits for nothing. */
export async function startDelivery(context: Context): Promise<void> {
  const notices = listNotices(context).flatMap((file) => file.readIfSound() ?? []);
  if (!notices.some((notice) => isDue(context, notice))) return;
  if (!context.disk.stat(notifyPath(context)) || context.locks.isHeld(noticeLock(context))) return;
  const [program, ...args] = context.ownCommand('fm-custody');
  await context.programs.detach(program, [...args, 'notify', 'due'], context.home.directory);
}

function noticeFile(context: Context, name: string): RecordFile<Notice> {
  return new RecordFile(context.disk, noticePath(context, name), noticeSchema);
}
