// FirstMate's supervisor must drain the queue after any gap in watching. These changes to the downtime
// marker decide when a watcher tells it to.
import { epochSeconds } from '../system/clock.ts';
import { randomToken } from '../system/system.ts';
import { watcherDownLock } from '../task/locks.ts';
import { numberSetting } from '../task/settings.ts';
import {
  downtimePath,
  newDowntime,
  queueWakes,
  readDowntime,
  wakeQueuePath,
  withWakeQueue,
  writeDowntime,
} from '../task/wake-queue.ts';
import { logDelivery } from './logs.ts';
import { marker } from './marker.ts';
import { checkFinding, type Watch } from './watch.ts';

export const RESURFACE_REASON = 'check: rearm-resurface';

const STREAK = '.watcher-down.resurface';

/** A watcher that FirstMate started while its supervisor is still handling the last wake. */
export function isSuccessor({ env }: Watch): boolean {
  return env.FM_WATCH_HANDLING_SUCCESSOR === '1';
}

/** An announcement that nobody acknowledged is made again, under a new generation. */
export function reopenDowntime(watch: Watch): Promise<void> {
  return watch.locks.with(watcherDownLock(watch.home), () => {
    const current = readDowntime(watch);
    if (typeof current === 'object' && current.status === 'announced')
      writeDowntime(watch, newDowntime(watch, 'pending'));
  });
}

/** True if there was a downtime to announce, which the caller now owes the supervisor. */
export async function claimDowntime(watch: Watch): Promise<boolean> {
  if (!isAnnouncementDue(watch)) return false;
  const claim = (): boolean => {
    if (!isAnnouncementDue(watch)) return false;
    const current = readDowntime(watch);
    if (current === 'invalid') setAside(watch);
    const isOpen = typeof current === 'object' && current.status === 'pending';
    writeDowntime(watch, isOpen ? { ...current, status: 'announced' } : newDowntime(watch, 'announced'));
    if (watch.lineage.boundsResurfacing) countAnnouncement(watch, isOpen);
    return true;
  };
  return withWakeQueue(watch, () => watch.locks.with(watcherDownLock(watch.home), claim));
}

/** After too many unanswered announcements, says so once in the queue, so that watching can go on. */
export async function giveUpResurfacing(watch: Watch): Promise<boolean> {
  const { clock, env, lineage } = watch;
  const streak = lineage.boundsResurfacing ? readStreak(watch) : undefined;
  if (streak === undefined) return false;
  const isBound =
    streak.count >= numberSetting(env, 'FM_WATCH_RESURFACE_MAX_ANNOUNCEMENTS', 3) ||
    epochSeconds(clock) - streak.since >= numberSetting(env, 'FM_WATCH_RESURFACE_MAX_SECS', 900);
  if (!isBound || streak.surfaced) return isBound;
  const cause = `daemon scan stale + watcher in resurface loop: ${streak.count} unacknowledged downtime announcements`;
  const { reason, wakes } = checkFinding(
    'rearm-resurface',
    `rearm-resurface (${cause}; resumed pane-loop supervision)`,
  );
  await queueWakes(watch, wakes);
  marker(watch, STREAK).write(`${streak.count}\t${streak.since}\t1\n`);
  await logDelivery(watch, reason);
  return true;
}

function isAnnouncementDue(watch: Watch): boolean {
  const current = readDowntime(watch);
  if (current === 'invalid') return true;
  if (current === 'absent' || current.status === 'acked')
    return Boolean(watch.disk.stat(wakeQueuePath(watch))?.size);
  return current.status === 'pending' && current.kind === 'downtime';
}

function setAside(watch: Watch): void {
  const directory = `${downtimePath(watch)}.invalid.${randomToken(watch, 6)}`;
  watch.disk.makeDirectory(directory);
  watch.disk.rename(downtimePath(watch), `${directory}/marker`);
}

function countAnnouncement(watch: Watch, continues: boolean): void {
  const earlier = continues ? readStreak(watch) : undefined;
  const { count, since, surfaced } = earlier ?? {
    count: 0,
    since: epochSeconds(watch.clock),
    surfaced: false,
  };
  marker(watch, STREAK).write(`${count + 1}\t${since}\t${Number(surfaced)}\n`);
}

function readStreak(watch: Watch): { count: number; since: number; surfaced: boolean } | undefined {
  const [, count, since, surfaced] = /^(\d+)\t(\d+)\t([01])$/.exec(marker(watch, STREAK).text()) ?? [];
  return count ? { count: Number(count), since: Number(since), surfaced: surfaced === '1' } : undefined;
}
