// Custody of a task, between a relaunch and the tools that change its branch. Each side first writes its
// own record and then reads the other's, so at least one of them sees the other and gives way.

import { identify, ownIdentity, probeDriverGone } from '../custody/identity.ts';
import { no, type Probe, yes } from '../custody/probe.ts';
import { timestamp, waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from './home.ts';
import { custodyLock, doorbellLock } from './locks.ts';
import { taskRecord } from './paths.ts';
import { type Hold, holdSchema, reservationSchema } from './task.schema.ts';

export interface CustodyRequest {
  readonly id: string;
  /** Shown to whoever is kept out, such as `fm-base-sync run`. */
  readonly purpose: string;
  readonly waitMs: number;
}

/** Records a process, or the leader of a process group, that keeps the custody alive if we are killed. */
export type TrackChild = (pid: number) => void;

export const reservationFile = taskRecord(reservationSchema, 'recovery', 'reservation.json');

export function isReserved(context: Context, id: string): boolean {
  return context.disk.stat(reservationFile(context, id).path) !== undefined;
}

/** Does the work with the task's custody, waiting for an earlier holder and for an open relaunch. */
export function withCustody<T>(
  context: Context,
  request: CustodyRequest,
  work: (track: TrackChild) => Promise<T>,
): Promise<T> {
  const { clock, processes, locks, home } = context;
  const { id, purpose, waitMs } = request;
  const asked = clock.mark();
  return locks.with(custodyLock(home, id, waitMs), async () => {
    const file = holdFile(context, id);
    const driver = { identity: ownIdentity(processes), children: [] };
    const hold: Hold = { version: 1, purpose, since: timestamp(clock), driver };
    let obstacle: string | undefined;
    await waitFor(clock, waitMs - clock.since(asked), () => {
      obstacle = tryHold(context, id, hold);
      return obstacle === undefined;
    });
    if (obstacle !== undefined)
      throw new Refusal('custody-busy', `${obstacle}; nothing was changed, try again`);
    try {
      return await work((pid) => {
        const child = identify(processes, pid);
        if (child === undefined) return;
        hold.driver.children.push(child);
        file.write(hold);
      });
    } finally {
      file.remove();
    }
  });
}

/** Yes when no tool holds the task. It is final only once the caller's reservation is on disk. */
export function probeNoHold(context: Context, id: string): Probe {
  const hold = holdFile(context, id).read();
  if (hold === undefined) return yes('no tool holds the task');
  const gone = probeDriverGone(context.processes, hold.driver);
  return gone.answer === 'yes'
    ? gone
    : no('custody-held', `${hold.purpose} holds task ${id}: ${gone.reason}`);
}

/** Known to be held. A record that cannot be read is for `probeNoHold` to refuse. */
export function isHeld(context: Context, id: string): boolean {
  return holdFile(context, id).readIfSound() !== undefined && probeNoHold(context, id).answer !== 'yes';
}

function tryHold(context: Context, id: string, hold: Hold): string | undefined {
  const earlier = probeNoHold(context, id);
  if (earlier.answer !== 'yes') return earlier.reason;
  const before = findRival(context, id);
  if (before !== undefined) return before;
  holdFile(context, id).write(hold);
  const after = findRival(context, id);
  if (after !== undefined) holdFile(context, id).remove();
  return after;
}

/** Whoever types at a worker takes the doorbell lock first, and looks for a hold under it. */
function findRival(context: Context, id: string): string | undefined {
  if (isReserved(context, id))
    return `task ${id} is being relaunched (\`fm-control ${id} recover\` finishes one that was interrupted)`;
  return context.locks.isHeld(doorbellLock(context.home, id, 0))
    ? `another command is typing at the worker of task ${id}`
    : undefined;
}

export const holdFile = taskRecord(holdSchema, 'recovery', 'hold.json');
