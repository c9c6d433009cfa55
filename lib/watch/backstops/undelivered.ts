// When the main supervisor stops draining its wakes, another wake is no use: a person has to be told.

import { soundWedgeAlarm } from '../../firstmate/upkeep.ts';
import { timestamp } from '../../system/clock.ts';
import { isSameLockIdentity } from '../../system/processes.ts';
import { type QueuedWake, readWakes } from '../../task/wake-queue.ts';
import { logTriage } from '../logs.ts';
import { isAway, marker } from '../marker.ts';
import { positiveDuration } from '../settings.ts';
import { seconds, type Watch } from '../watch.ts';

/** Once for each oldest row. */
export async function alarmIfUndelivered(watch: Watch): Promise<void> {
  if (isAway(watch)) return;
  const alarmed = marker(watch, '.main-wake-undelivered');
  const oldest = mainWakes(watch).find(({ epoch }) => epoch > 0);
  if (oldest && alarmed.text().split('\n', 1)[0] === String(oldest.seq)) return;
  alarmed.remove();
  const age = oldest ? watch.clock.now() - oldest.epoch * 1000 : 0;
  if (!oldest || age < positiveDuration(watch.env, 'FM_MAIN_WAKE_UNDELIVERED_ALARM_SECS', 300)) return;
  const advice = 'main has not drained its wake rows; see docs/wedge-alarm.md';
  alarmed.write(`${oldest.seq}\nundelivered for ${seconds(age)} at ${timestamp(watch.clock)}; ${advice}\n`);
  const summary = `main-owned wake row seq ${oldest.seq} undelivered for ${seconds(age)} - see ${alarmed.path}`;
  logTriage(watch, summary);
  await soundWedgeAlarm(watch, 'firstmate: main wakes UNDELIVERED', summary, alarmed.path).catch((error) => {
    // Nobody has been told, so the next poll tries again.
    alarmed.remove();
    throw error;
  });
}

/** Every queued wake but those that a live supervision branch has been granted. */
export function mainWakes(watch: Watch): QueuedWake[] {
  const granted = grantedRows(watch);
  return readWakes(watch).filter(({ seq }) => !granted.has(String(seq)));
}

function grantedRows(watch: Watch): Set<string> {
  const owner = /^fm-branch-eligible-owner-v1\n(\d+)\n(.+)\n[\w.-]+$/.exec(
    marker(watch, '.branch-eligible-owner').text(),
  );
  const isLive =
    owner &&
    owner[1] !== '1' &&
    isSameLockIdentity(owner[2] ?? '', watch.processes.lockIdentity(Number(owner[1])));
  const rows = isLive ? marker(watch, '.branch-eligible-rows').text().split('\n') : [];
  const isSound = new Set(rows).size === rows.length && rows.every((row) => /^\d+$/.test(row));
  return new Set(isSound ? rows : []);
}
