// Telling the supervisor how an incident ended. Repeating any of it after a crash adds nothing.

import { oneLine } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { appendAnnouncedStatus } from '../task/seen.ts';
import { lastStatusLine, RECOVERY_KEY } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { queueWakeOnce } from '../task/wake-queue.ts';
import { storeNotice } from './notices.ts';
import type { Standing } from './records.schema.ts';
import { evidencePath } from './records.ts';

export async function announce(context: Context, task: Task, standing: Standing): Promise<void> {
  const { id } = task;
  const { disposition, reason, detail, incident } = standing;
  const summary = oneLine(
    `${disposition} (${reason}): ${detail.slice(0, 1000)}; evidence: ${evidencePath(context, id, incident.id)}`,
  );
  const blocker = `blocked ${RECOVERY_KEY}: recovery ${summary}`;
  if (disposition === 'escalated' && lastStatusLine(context, id) !== blocker)
    appendAnnouncedStatus(context, id, blocker);
  await queueWakeOnce(context, {
    kind: 'check',
    key: `recovery:${id}`,
    payload: `check: recovery of ${id} ${summary}`,
  });
  if (disposition === 'escalated') storeNotice(context, task, standing);
}

/** Only while our blocker is the last line, since a later one of ours would hide the worker's. */
export function closeBlocker(context: Context, id: string, { disposition, reason }: Standing): void {
  if (lastStatusLine(context, id).startsWith(`blocked ${RECOVERY_KEY}`)) {
    appendAnnouncedStatus(
      context,
      id,
      `resolved ${RECOVERY_KEY}: recovery is now ${disposition} (${reason})`,
    );
  }
}
