// Wakes that other processes queue, and the gaps between watchers. FirstMate's supervisor must drain the queue
// after any gap, and the downtime marker decides when a watcher tells it to.

import { join } from 'node:path';
import { epochSeconds } from '../../system/clock.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { randomToken } from '../../system/system.ts';
import type { Context } from '../../task/home.ts';
import { watcherDownLock } from '../../task/locks.ts';
import { numberSetting } from '../../task/settings.ts';
import {
  cleanField,
  downtimePath,
  newDowntime,
  publishDowntime,
  queueWakes,
  readDowntime,
  readWakes,
  type Wake,
  wakeQueuePath,
  withWakeQueue,
  writeDowntime,
} from '../../task/wake-queue.ts';
import { isDrained, kindOfLine, reasonOf, unannouncedWakes } from '../../watch/deliver.ts';
import type { Observer, QueueDuties } from '../../watch/duties.ts';
import { type Marker, marker } from '../../watch/marker.ts';
import { appendBounded } from '../../watch/trouble.ts';
import type { Finding, Findings, Watch } from '../../watch/watch.ts';
import { checkFinding } from '../../watch/watch.ts';
import { isFork } from '../scripts.ts';
import { isBridgeRow, observeBridgeDoorbell } from './relays.ts';

const STREAK = '.watcher-down.resurface';

export const QUEUE: QueueDuties = { announcesItself: hasOwnObserver, afterPrinted: logDelivery };

export class QueueObserver implements Observer {
  /** A downtime has been claimed, and the supervisor has yet to hear of it. */
  private owesResurface = false;
  private hasResurfaced = false;

  constructor(private readonly watch: Watch) {}

  async begin(reclaimed: boolean): Promise<void> {
    const { watch } = this;
    if (!isDrained(watch)) return;
    if (!isSuccessor(watch)) await reopenDowntime(watch);
    this.owesResurface = ((await claimDowntime(watch)) || reclaimed) && !isSuccessor(watch);
  }

  poll(): Findings {
    return this.queueChanged();
  }

  async *queueChanged(): AsyncGenerator<Finding> {
    const { watch } = this;
    yield* observeBridgeDoorbell(watch);
    yield* observeProcessEvents(watch);
    if (!isDrained(watch)) return;
    const wasOwed = this.owesResurface;
    this.owesResurface = false;
    const isDue = wasOwed || (!isSuccessor(watch) && (await claimDowntime(watch)));
    const fresh = (await unannouncedWakes(watch)).filter((row) => !hasOwnObserver(row));
    // The end of a recovery is news even to a supervisor that is busy with an earlier wake.
    const news =
      fresh.find(({ key }) => key.startsWith('recovery:')) ?? (isDue && !wasOwed ? fresh[0] : undefined);
    const whenPrinted = (): void => {
      this.hasResurfaced = true;
    };
    if (news) yield { reason: reasonOf(news), kind: kindOfLine(reasonOf(news)), wakes: [] };
    else if (isDue && !(await giveUpResurfacing(watch)))
      yield { reason: 'check: rearm-resurface', wakes: [], whenPrinted };
  }

  /** If the gap cannot be recorded the lock stays, and tells the next watcher of it instead. */
  async leave(watch: Watch): Promise<void> {
    if (watch.mode === 'once' || this.hasResurfaced) return;
    await publishDowntime(watch).catch((error) => {
      const message = `watcher: recovery state could not be persisted; retaining stale lock evidence (${messageOf(error)})`;
      throw new Refusal('downtime-unrecorded', message);
    });
  }
}

function hasOwnObserver(row: Wake): boolean {
  return isProcessEvent(row) || isBridgeRow(row);
}

function* observeProcessEvents(watch: Watch): Generator<Finding> {
  const seen = (key: string): Marker => marker(watch, `.seen-procevent-${Buffer.from(key).toString('hex')}`);
  const queued = new Set(readWakes(watch).flatMap((row) => (isProcessEvent(row) ? row.key : [])));
  const keys = [...queued].filter((key) => !seen(key).exists());
  const whenPrinted = (): void => {
    try {
      for (const key of keys) seen(key).write('');
    } catch (error) {
      // The line is out, so the wake has been delivered whatever happens here.
      watch.warn(`a process event will be reported again: ${messageOf(error)}`);
    }
  };
  if (keys.length > 0)
    yield { reason: `check: process-event result captured: ${keys.join(' ')}`, wakes: [], whenPrinted };
}

function isProcessEvent({ kind, key }: Wake): boolean {
  return kind === 'check' && key.startsWith('procevent:');
}

/** A watcher that FirstMate started while its supervisor is still handling the last wake. */
function isSuccessor({ env }: Watch): boolean {
  return env.FM_WATCH_HANDLING_SUCCESSOR === '1';
}

/** An announcement that nobody acknowledged is made again, under a new generation. */
function reopenDowntime(watch: Watch): Promise<void> {
  return watch.locks.with(watcherDownLock(watch.home), () => {
    const current = readDowntime(watch);
    if (typeof current === 'object' && current.status === 'announced')
      writeDowntime(watch, newDowntime(watch, 'pending'));
  });
}

/** True if there was a downtime to announce, which the caller now owes the supervisor. */
async function claimDowntime(watch: Watch): Promise<boolean> {
  if (!isAnnouncementDue(watch)) return false;
  const claim = (): boolean => {
    if (!isAnnouncementDue(watch)) return false;
    const current = readDowntime(watch);
    if (current === 'invalid') setAside(watch);
    const isOpen = typeof current === 'object' && current.status === 'pending';
    writeDowntime(watch, isOpen ? { ...current, status: 'announced' } : newDowntime(watch, 'announced'));
    if (isFork(watch)) countAnnouncement(watch, isOpen);
    return true;
  };
  return withWakeQueue(watch, () => watch.locks.with(watcherDownLock(watch.home), claim));
}

/** After too many unanswered announcements, says so once in the queue, so that watching can go on. */
async function giveUpResurfacing(watch: Watch): Promise<boolean> {
  const { clock, env } = watch;
  const streak = isFork(watch) ? readStreak(watch) : undefined;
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

/** FirstMate's arm script reads here what a watcher that it did not start has printed. */
async function logDelivery(context: Context, reason: string): Promise<void> {
  const { env, home, locks, processes } = context;
  const lock = await locks.tryAcquire({
    rank: 'deliveries',
    path: join(home.state, '.watch-deliveries.lock'),
    waitMs: 400,
  });
  if (lock === undefined) return;
  const fields = [
    String(processes.self),
    processes.lockIdentity(processes.self) ?? '',
    reason.slice(0, 4096),
  ];
  const maxBytes = numberSetting(env, 'FM_WATCH_DELIVERY_MAX_BYTES', 0) || 65_536;
  const keepLines = numberSetting(env, 'FM_WATCH_DELIVERY_KEEP_LINES', 0) || 64;
  appendBounded(context, '.watch-deliveries.log', fields.map(cleanField).join('\t'), maxBytes, keepLines);
  lock.release();
}
