// With config/open-decision-reminders: a worker's question that nobody answers comes back, less and less often.

import { join } from 'node:path';
import { epochSeconds } from '../../../system/clock.ts';
import { describeFailure } from '../../../system/programs.ts';
import type { Context } from '../../../task/home.ts';
import { numberSetting } from '../../../task/settings.ts';
import { isDeclaredWait, lastStatusLine } from '../../../task/status-log.ts';
import { idsWith } from '../../../task/task.ts';
import type { Fleet } from '../../../watch/fleet.ts';
import { marker } from '../../../watch/marker.ts';
import type { Finding, Watch } from '../../../watch/watch.ts';
import { checkFinding } from '../../../watch/watch.ts';
import { hasCaptainHold } from '../../crew-state.ts';
import { callLibrary, isSwitchedOn } from '../../scripts.ts';

interface TimedDecision {
  readonly id: string;
  readonly key: string;
  /** In epoch seconds. */
  readonly opened: number;
}

// A secondmate's channel to its parent is a status log too, but those questions are the parent's to answer.
const LIST = `now=$1 own=; shift
if [ -e "$FM_HOME/.fm-secondmate-home" ]; then own=$(fm_parent_channel_destination "$FM_HOME" "$FM_STATE_OVERRIDE") || exit; fi
for id; do
  [ "$FM_STATE_OVERRIDE/$id.status" != "$own" ] || continue
  open=$(status_open_decisions_incremental "$FM_STATE_OVERRIDE/$id.status" '' timed "$now") || exit
  while IFS= read -r row; do printf '%s\\t%s\\n' "$id" "$row"; done <<<"$open"
done`;

/** Times are in seconds. `last` is 0 before the first reminder. */
interface Reminder extends TimedDecision {
  readonly last: number;
  readonly delay: number;
}

const REMINDERS = '.open-decision-reminders';

export async function* observeOpenDecisions(watch: Watch, fleet: Fleet): AsyncGenerator<Finding> {
  if (!isSwitchedOn(watch, 'open-decision-reminders')) return;
  const now = epochSeconds(watch.clock);
  const threshold = numberSetting(watch.env, 'FM_OPEN_DECISION_OVERDUE_SECS', 0) || 1800;
  const cap = Math.max(threshold, numberSetting(watch.env, 'FM_OPEN_DECISION_BACKOFF_MAX_SECS', 14_400));
  const reminders = await readReminders(watch, fleet, now, threshold);
  saveReminders(watch, reminders);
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
      () => saveReminders(watch, reminders.with(reminders.indexOf(reminder), next)),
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
  const rows = marker(watch, REMINDERS)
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

function saveReminders(watch: Watch, reminders: readonly Reminder[]): void {
  marker(watch, REMINDERS).update(
    reminders.map((each) => `${nameOf(each)}\t${each.last}\t${each.delay}\n`).join(''),
  );
}

function nameOf({ id, key, opened }: TimedDecision): string {
  return `${id}\t${key}\t${opened}`;
}

/** Only the fork's library knows when each was first asked, from the cursor that it keeps. */
async function readTimedDecisions(
  context: Context,
  ids: readonly string[],
  now: number,
): Promise<TimedDecision[]> {
  const lock = {
    rank: 'status-presentation',
    path: join(context.home.state, '.status-presentation-lock'),
    waitMs: 30_000,
  } as const;
  const libraries = ['fm-wake-lib.sh', 'fm-classify-lib.sh', 'fm-parent-channel-lib.sh'];
  const call = { libraries, script: LIST, args: [String(now), ...ids], timeoutMs: 60_000 };
  const outcome = await context.locks.with(lock, () => callLibrary(context, call));
  if (outcome.exitCode !== 0) throw new Error(describeFailure('fm-classify-lib.sh', outcome));
  const rows = [...outcome.stdout.matchAll(/^([^\t\n]+)\t([^\t\n]+)\t[^\t\n]*\t(\d+)/gm)];
  return rows.map(([, id = '', key = '', opened]) => ({ id, key, opened: Number(opened) }));
}
