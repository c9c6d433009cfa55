// A secondmate is a supervisor of its own, so an idle pane is healthy. The fork judges it by its own watcher's
// beacon and wake queue, on this machine or on one that only its scripts can reach.

import { join } from 'node:path';
import { epochSeconds } from '../../system/clock.ts';
import type { Context } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { numberSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import type { QueuedWake } from '../../task/wake-queue.ts';
import { parseWakes } from '../../task/wake-queue.ts';
import type { Fleet } from '../../watch/fleet.ts';
import { Marker, marker } from '../../watch/marker.ts';
import { hashScreen, readScreens } from '../../watch/panes/observe.ts';
import type { PaneVerdict } from '../../watch/panes/stale.ts';
import {
  holdAsPaused,
  isPauseFresh,
  judgeScreen,
  keepPauseCadence,
  NOT_A_WEDGE,
  recheckPause,
} from '../../watch/panes/stale.ts';
import type { Window } from '../../watch/panes/window.ts';
import { clearAll } from '../../watch/panes/window.ts';
import { positiveDuration } from '../../watch/settings.ts';
import { turnAge } from '../../watch/signals.ts';
import { isPaused } from '../../watch/status.ts';
import { logTriage } from '../../watch/trouble.ts';
import type { Finding, Watch } from '../../watch/watch.ts';
import { checkFinding, seconds, staleFinding } from '../../watch/watch.ts';
import { callLibrary, runSibling } from '../scripts.ts';

/** The mate's machine has been scaled to zero on purpose. `age` is that of the provider's record. */
type Dormancy = { readonly lifecycle: string; readonly age: number };

/** A row in FirstMate's format, which the mate's own watcher wrote. */
const PAUSE_REMINDER = /^stale: .*\(paused \d+s, awaiting external - declared (pause,|paused\))/;

/** Upstream only keeps the cadence of a wait that the mate has declared. */
export async function judgeMateByStatus(watch: Watch, window: Window): PaneVerdict {
  const isWaiting =
    isPaused(watch, window.last) &&
    (isPauseFresh(watch, window) || (await recheckPause(watch, window)) === 'paused');
  if (isWaiting) return keepPauseCadence(watch, window, silenceHash(window));
  if (window.paused.exists()) clearAll(window);
  return undefined;
}

export async function judgeMateByBeacon(watch: Watch, window: Window): PaneVerdict {
  const isRemote = metaValue(window.task.meta, 'remote_host') !== '';
  const dormancy = isRemote ? await findDormancy(watch, window.task.id) : undefined;
  if (dormancy) return keepDormantCadence(watch, window, dormancy);
  if (!window.isHeld) {
    if (window.paused.exists()) clearAll(window);
    const age = isRemote ? await remoteBeaconAge(watch, window) : localBeaconAge(watch, window);
    if (age === undefined) return undefined;
    if (age < watch.settings.staleEscalate) {
      clearAll(window);
      return undefined;
    }
  }
  return judgeScreen(watch, window, silenceHash(window), false);
}

/** It stands for the screen, which is never read. */
function silenceHash({ target }: Window): string {
  return hashScreen(`secondmate watcher beacon missing or stale: ${target}`);
}

function localBeaconAge(watch: Watch, { task }: Window): number {
  const home = metaValue(task.meta, 'home');
  return home ? new Marker(watch, join(home, 'state', '.last-watcher-beat')).age() : Infinity;
}

/** One slow round trip is no evidence: undefined until several in a row have failed. */
async function remoteBeaconAge(
  watch: Watch,
  { task, target, inconclusive }: Window,
): Promise<number | undefined> {
  const age = await askRemoteBeaconAge(watch, task.id);
  if (age !== undefined) {
    inconclusive.remove();
    return age;
  }
  const limit = numberSetting(watch.env, 'FM_REMOTE_INCONCLUSIVE_MAX', 0) || 3;
  const count = Math.min((inconclusive.number() ?? 0) + 1, limit);
  inconclusive.update(`${count}\n`);
  if (count === limit) return Infinity;
  logTriage(watch, `absorbed inconclusive remote beacon probe (${count}/${limit}): ${target}`);
  return undefined;
}

function keepDormantCadence(watch: Watch, window: Window, dormancy: Dormancy): Finding | undefined {
  const { task, target, pauseResurfaced } = window;
  const { lifecycle, age } = dormancy;
  holdAsPaused(window, hashScreen(`compute dormant: ${task.id}:${lifecycle}`));
  if (age === Infinity || Math.min(age, pauseResurfaced.age()) < watch.settings.pauseResurface)
    return undefined;
  const detail = `compute lifecycle=${lifecycle} dormant ${seconds(age)}, ${NOT_A_WEDGE}; confirm scale-to-zero should continue`;
  return staleFinding(task.id, target, detail, () => pauseResurfaced.stamp());
}

/** Milliseconds since the mate's own watcher last beat. Undefined if it did not say in time. */
async function askRemoteBeaconAge(context: Context, id: string): Promise<number | undefined> {
  const given = numberSetting(context.env, 'FM_WATCH_REMOTE_TIMEOUT', 0);
  const timeoutMs = (given > 0 && given <= 15 ? given : 5) * 1000;
  const args = [id, 'fm-remote-secondmate-control.sh', 'beacon-age', id];
  const { exitCode, stdout } = await runSibling(context, context.env.FM_ON_BIN || 'fm-on.sh', args, {
    timeoutMs,
  });
  return exitCode === 0 && /^\d+$/.test(stdout.trim()) ? Number(stdout) * 1000 : undefined;
}

async function findDormancy(context: Context, id: string): Promise<Dormancy | undefined> {
  const { exitCode, stdout } = await callLibrary(context, {
    libraries: ['fm-compute-lib.sh'],
    script: `fm_compute_is_dormant "$@" && printf '%s\\0%s' "$(fm_compute_lifecycle "$@")" "$(fm_compute_meta_path "$@")"`,
    args: [context.home.data, id],
    timeoutMs: 15_000,
  });
  const [lifecycle = '', record] = stdout.split('\0');
  return exitCode === 0 && record ? { lifecycle, age: new Marker(context, record).age() } : undefined;
}

/** A mate may look alive while nothing drains its queue. That queue is read, never changed. */
export async function* observeMateQueues(watch: Watch, { tasks }: Fleet): AsyncGenerator<Finding> {
  for (const task of tasks.values()) {
    const home =
      task.kind === 'secondmate' && !metaValue(task.meta, 'remote_host') && metaValue(task.meta, 'home');
    if (home && new Marker(watch, join(home, '.fm-secondmate-home')).text() === task.id)
      yield* judgeQueue(watch, task, oldestRow(watch, home));
  }
}

async function* judgeQueue(watch: Watch, task: Task, row: QueuedWake | undefined): AsyncGenerator<Finding> {
  const { id } = task;
  const progress = marker(watch, `.secondmate-wake-progress-${id}`);
  const stall = marker(watch, `.secondmate-wake-stall-${id}`);
  const receipts = marker(watch, `.secondmate-wake-stall-receipts/${id}`);
  if (row === undefined) {
    for (const each of [progress, stall, receipts]) each.remove();
    return;
  }
  const position = `${row.epoch}-${row.seq}`;
  const [since, recorded] = progress.text().split('\t');
  const idle = epochSeconds(watch.clock) - Number(since);
  if (recorded !== position || !(idle >= 0)) {
    progress.write(`${epochSeconds(watch.clock)}\t${position}\n`);
    stall.remove();
    return;
  }
  const isOverdue = idle * 1000 >= positiveDuration(watch.env, 'FM_SECONDMATE_WAKE_STALL_SECS', 180);
  if (stall.exists() || !isOverdue || (await isInActiveTurn(watch, task))) return;
  const receipt = new Marker(watch, join(receipts.path, position));
  const commit = (): void => {
    watch.disk.makeDirectory(receipts.path);
    for (const each of [receipt, stall]) each.write(`${position}\n`);
  };
  const text = `secondmate wake-loop stalled: mate=${id} row=${row.seq} idle=${idle}s`;
  if (receipt.exists()) commit();
  else yield checkFinding(`secondmate-wake-loop-${id}-${position}`, text, commit);
}

function oldestRow({ disk }: Watch, home: string): QueuedWake | undefined {
  const rows = parseWakes(disk.read(join(home, 'state', '.wake-queue'))?.toString() ?? '');
  return rows
    .filter(({ payload }) => !PAUSE_REMINDER.test(payload))
    .sort((one, other) => one.seq - other.seq)[0];
}

/** A mate drains between its turns, not during one. */
async function isInActiveTurn(watch: Watch, task: Task): Promise<boolean> {
  if (turnAge(watch, task) >= watch.settings.busyTurnMax) return false;
  return (await readScreens(watch, [task])).get(task.id)?.busy ?? false;
}
