// A secondmate may look alive while nothing drains its own wake queue. Its queue is read, never changed.
import { join } from 'node:path';
import { epochSeconds } from '../../system/clock.ts';
import { metaValue } from '../../task/meta.ts';
import type { Task } from '../../task/task.ts';
import { parseWakes, type QueuedWake } from '../../task/wake-queue.ts';
import type { Fleet } from '../fleet.ts';
import { Marker, marker } from '../marker.ts';
import { readScreens } from '../panes/screens.ts';
import { positiveDuration } from '../settings.ts';
import { turnAge } from '../signals/files.ts';
import { checkFinding, type Finding, type Watch } from '../watch.ts';

const PAUSE_REMINDER = /^stale: .*\(paused \d+s, awaiting external - declared (pause,|paused\))/;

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
