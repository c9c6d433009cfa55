// With config/open-decision-reminders: a worker's question that nobody answers comes back, less and less often.

import { hasCaptainHold } from '../../firstmate/crew-state.ts';
import { readTimedDecisions, type TimedDecision } from '../../firstmate/open-decisions.ts';
import { epochSeconds } from '../../system/clock.ts';
import { numberSetting } from '../../task/settings.ts';
import { isDeclaredWait, lastStatusLine } from '../../task/status-log.ts';
import { idsWith } from '../../task/task.ts';
import type { Fleet } from '../fleet.ts';
import { isSwitchedOn, marker } from '../marker.ts';
import { checkFinding, type Finding, type Watch } from '../watch.ts';

/** Times are in seconds. `last` is 0 before the first reminder. */
interface Reminder extends TimedDecision {
  readonly last: number;
  readonly delay: number;
}

const LEDGER = '.open-decision-reminders';

export async function* observeOpenDecisions(watch: Watch, fleet: Fleet): AsyncGenerator<Finding> {
  if (!isSwitchedOn(watch, 'open-decision-reminders')) return;
  const now = epochSeconds(watch.clock);
  const threshold = numberSetting(watch.env, 'FM_OPEN_DECISION_OVERDUE_SECS', 0) || 1800;
  const cap = Math.max(threshold, numberSetting(watch.env, 'FM_OPEN_DECISION_BACKOFF_MAX_SECS', 14_400));
  const reminders = await readReminders(watch, fleet, now, threshold);
  writeLedger(watch, reminders);
  const overdue = reminders.filter(
    ({ opened, last, delay }) => now - opened >= threshold && now - last >= Math.min(delay, cap),
  );
  for (const reminder of overdue.sort((one, other) => one.opened - other.opened)) {
    const { id, key, opened, last, delay } = reminder;
    if (isDeclaredWait(watch, lastStatusLine(watch, id)) || (await hasCaptainHold(watch, id))) continue;
    const next = { ...reminder, last: now, delay: Math.min(cap, last === 0 ? delay : delay * 2) };
    yield checkFinding(
      `open-decision:${id}:${key}`,
      `open decision overdue: ${id} key=${key} age=${now - opened}s`,
      () => writeLedger(watch, reminders.with(reminders.indexOf(reminder), next)),
    );
    return;
  }
}

async function readReminders(
  watch: Watch,
  { names, tasks }: Fleet,
  now: number,
  threshold: number,
): Promise<Reminder[]> {
  const ids = idsWith(names, '.status').filter((id) =>
    ['ship', 'scout', 'secondmate'].includes(tasks.get(id)?.kind ?? ''),
  );
  const open = ids.length === 0 ? [] : await readTimedDecisions(watch, ids, now);
  const rows = marker(watch, LEDGER)
    .text()
    .matchAll(/^(.+\t\d+)\t(\d+)\t(\d+)$/gm);
  const earlier = new Map(
    [...rows].map(([, name, last, delay]) => [name, { last: Number(last), delay: Number(delay) }]),
  );
  return open
    .filter(({ key }) => key !== 'default' && !key.startsWith('pending-reply-'))
    .map((decision) => {
      const { last = 0, delay = 0 } = earlier.get(nameOf(decision)) ?? {};
      return { ...decision, last, delay: Math.max(delay, threshold) };
    });
}

function writeLedger(watch: Watch, reminders: readonly Reminder[]): void {
  marker(watch, LEDGER).update(
    reminders.map((each) => `${nameOf(each)}\t${each.last}\t${each.delay}\n`).join(''),
  );
}

function nameOf({ id, key, opened }: TimedDecision): string {
  return `${id}\t${key}\t${opened}`;
}
