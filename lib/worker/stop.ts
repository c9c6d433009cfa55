// Freezing, thawing and ending a worker's processes. Only signals are used: a wedged worker reads no input.
import { findAlive, type Identity, isSame, signalIfAlive } from '../custody/identity.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal, unless } from '../system/errors.ts';
import type { Signal } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import { durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { type Family, scanWriters } from './scan.ts';

const SETTLE_MS = 10_000;

/**
 * Stops every process of the worker, again and again until no new one appears. `store` gets each batch
 * before it is signalled. A process that someone else suspended is left out, so that a thaw leaves it so.
 */
export async function freeze(
  context: Context,
  task: Task,
  family: Family,
  store: (frozen: Identity[]) => void,
): Promise<void> {
  const frozen: Identity[] = [];
  const isStill = await waitFor(context.clock, SETTLE_MS, () => {
    const running = scanWriters(context, task, withMembers(family, frozen)).members.filter(
      ({ suspended }) => !suspended,
    );
    const fresh = running.filter((member) => !frozen.some((other) => isSame(member, other))).map(bare);
    if (fresh.length > 0) {
      frozen.push(...fresh);
      store(fresh);
    }
    signalAll(context, running, 'SIGSTOP');
    return fresh.length === 0 && !running.some(({ pid }) => pid === family.agent?.pid);
  });
  if (!isStill) throw new Refusal('freeze-failed', "the worker's processes would not hold still");
}

/** Children first, so that no parent wakes to find its child suspended. */
export function thaw(context: Context, frozen: readonly Identity[]): void {
  signalAll(context, frozen.toReversed(), 'SIGCONT');
}

/** The family with the worker's processes as they are now. */
export function withCurrentMembers(context: Context, task: Task, family: Family): Family {
  return withMembers(family, scanWriters(context, task, family).members);
}

/** TERM, the grace, then KILL for whatever a scan still finds. `probeNoWriter` says whether it worked. */
export async function terminate(context: Context, task: Task, family: Family): Promise<Family> {
  const { clock, env } = context;
  let known = withCurrentMembers(context, task, family);
  if (areGone(context, known.members)) return known;
  signalAll(context, known.members, 'SIGTERM');
  thaw(context, known.members);
  await waitFor(clock, durationSetting(env, 'FM_RECOVERY_STOP_GRACE_SECS', 2), () =>
    areGone(context, known.members),
  );
  await waitFor(clock, SETTLE_MS, () => {
    known = withCurrentMembers(context, task, known);
    // Asked before the kill: one that was alive may have forked since the scan.
    const isOver = areGone(context, known.members);
    signalAll(context, known.members, 'SIGKILL');
    return isOver;
  });
  return known;
}

export function areGone({ processes }: Context, identities: readonly Identity[]): boolean {
  return identities.every((identity) => findAlive(processes, identity) === undefined);
}

export function withMembers(family: Family, found: readonly Identity[]): Family {
  const fresh = found.filter((identity) => !family.members.some((member) => isSame(member, identity)));
  return { ...family, members: [...family.members, ...fresh.map(bare)] };
}

/** A process that we may not signal stays alive, and the proof then names it. */
function signalAll({ processes }: Context, identities: readonly Identity[], signal: Signal): void {
  for (const identity of identities) unless(['EPERM'], () => signalIfAlive(processes, identity, signal));
}

function bare({ pid, start, boot }: Identity): Identity {
  return { pid, start, boot };
}
