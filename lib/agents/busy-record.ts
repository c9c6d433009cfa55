import { epochSeconds } from '../system/clock.ts';
import { readLine } from '../system/disk.ts';
import type { Context } from '../task/home.ts';
import { busyLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';

export interface BusyEvent {
  readonly state: 'busy' | 'idle' | 'unknown';
  readonly source: string;
  readonly event: string;
}

export interface BusyRecord extends BusyEvent {
  readonly generation: string;
  /** Rises with every event, so a turn that came and went still shows. */
  readonly seq: number;
  readonly epoch: number;
}

export const LAUNCH_SOURCE = 'fm-spawn';

const LINE =
  /^v1 gen=([\w.-]+) seq=(\d+) state=(busy|idle|unknown) source=([\w.-]+) event=([\w.-]+) ts=(\d+)$/;

/** Undefined if the record is absent, malformed or of another generation. */
export function readBusy({ disk, home }: Context, id: string): BusyRecord | undefined {
  const [, generation, seq, state, source = '', event = '', epoch] =
    LINE.exec(readLine(disk, taskPath(home, id, 'busy-state'))) ?? [];
  if (generation === undefined || generation !== readLine(disk, taskPath(home, id, 'busy-gen')))
    return undefined;
  return {
    generation,
    seq: Number(seq),
    state: state as BusyEvent['state'],
    source,
    event,
    epoch: Number(epoch),
  };
}

/** Starts a generation. From here on, the hooks of earlier ones are ignored. */
export function armBusy(
  context: Context,
  id: string,
  generation: string,
  { opensTurn = true } = {},
): Promise<void> {
  return context.locks.with(busyLock(context.home, id), () => {
    context.disk.replace(taskPath(context.home, id, 'busy-gen'), `${generation}\n`);
    if (opensTurn)
      write(context, id, generation, 1, { state: 'busy', source: LAUNCH_SOURCE, event: 'launch-brief' });
  });
}

/** False if the event belongs to a generation that has been replaced, or to an earlier `seq` than the record's. */
export function applyBusy(
  context: Context,
  id: string,
  generation: string,
  event: BusyEvent,
  seenSeq?: number,
): Promise<boolean> {
  return context.locks.with(busyLock(context.home, id), () => {
    if (readLine(context.disk, taskPath(context.home, id, 'busy-gen')) !== generation) return false;
    const current = readBusy(context, id);
    if (seenSeq !== undefined && current?.seq !== seenSeq) return false;
    write(context, id, generation, (current?.seq ?? 0) + 1, event);
    return true;
  });
}

/** Says that a signal has been lost, as the hooks' own script does. The next signal mends the record. */
export function spoilBusy({ disk, home }: Context, id: string): void {
  disk.replace(taskPath(home, id, 'busy-state'), '');
}

/** For a worker that is proven stopped. Its hooks were stopped with it, so a lock that is left is theirs. */
export function retireBusy({ disk, home }: Context, id: string): void {
  disk.remove(taskPath(home, id, 'busy-gen'));
  disk.remove(taskPath(home, id, 'busy-state'));
  disk.remove(busyLock(home, id).path);
}

function write(
  context: Context,
  id: string,
  generation: string,
  seq: number,
  { state, source, event }: BusyEvent,
): void {
  const line = `v1 gen=${generation} seq=${seq} state=${state} source=${source} event=${event} ts=${epochSeconds(context.clock)}`;
  context.disk.replace(taskPath(context.home, id, 'busy-state'), `${line}\n`);
}
