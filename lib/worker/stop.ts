// Freezing and ending a worker's processes, and proving that nobody else writes to its worktree. Only signals
// are used, since a wedged worker reads no input, and a stranger never gets one.
import { findAlive, type Identity, identityOf, isSame, signalIfAlive } from '../custody/identity.ts';
import { no, type Probe, yes } from '../custody/probe.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal, unless } from '../system/errors.ts';
import type { Signal } from '../system/processes.ts';
import { ancestorsOf } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import { durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from './agent.ts';
import {
  agentMatcher,
  type Family,
  isSharedDaemon,
  isShell,
  type Scan,
  type Sighting,
  scanWriters,
} from './family.ts';
import { readWorkerRecord } from './record.ts';

const SETTLE_MS = 10_000;
const REAPER = /^(systemd|launchd|init|tini|docker-init|dumb-init)$/;
// A short-lived visitor, such as a `git status`, is waited out.
const STRANGER_PATIENCE_MS = 2000;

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

export function familyOf(context: Context, task: Task, agent: Agent): Family {
  const { processes } = context;
  const identity = agent.state === 'alive' ? agent.identity : null;
  const ancestors = identity
    ? ancestorsOf(processes, identity.pid).map((entry) => identityOf(processes, entry))
    : [];
  const { launcher, survivors = [] } = readWorkerRecord(context, task) ?? {};
  return { agent: identity, members: survivors, spared: launcher ? [launcher, ...ancestors] : ancestors };
}

/** Yes when nobody but the worker may be writing to the worktree. */
export function probeOnlyWorker(context: Context, task: Task, family: Family): Promise<Probe> {
  return patiently(context, () => probeVisitors(context, task, scanWriters(context, task, family)));
}

/** Yes when a fresh scan finds no writer at all. No successor starts without it. */
export function probeNoWriter(context: Context, task: Task, family: Family): Promise<Probe> {
  return patiently(context, () => {
    const scan = scanWriters(context, task, family);
    const [survivor] = scan.members;
    return survivor
      ? no('writer-survived', `pid ${survivor.pid} of the old worker is still alive; end it`)
      : probeVisitors(context, task, scan);
  });
}

async function patiently({ clock }: Context, look: () => Probe): Promise<Probe> {
  const clear = await waitFor(clock, STRANGER_PATIENCE_MS, () => {
    const probe = look();
    return probe.answer === 'yes' && probe;
  });
  return clear ?? look();
}

function probeVisitors(context: Context, task: Task, { visitors }: Scan): Probe {
  for (const visitor of visitors) {
    const suspicion = suspicionOf(context, task, visitor);
    if (suspicion === undefined) continue;
    const who = `pid ${visitor.pid} (${visitor.name}) ${suspicion}`;
    return no('foreign-writer', `${who}, and is not provably the worker's; end it or let it finish`);
  }
  return yes('the process scan found no other writer');
}

function suspicionOf(context: Context, task: Task, visitor: Sighting): string | undefined {
  const written = visitor.files.find(({ writable }) => writable);
  if (written) return `has ${written.path} open for writing`;
  if (isSharedDaemon(context.processes, visitor)) return undefined;
  if (agentMatcher(context, task)(visitor)) return 'is another agent working in the worktree';
  if (visitor.isServed && !isShell(visitor)) return 'runs in the worktree under a shared server';
  return isUnattendedOrphan(context, visitor) ? 'is an orphan running in the worktree' : undefined;
}

/** What holds a terminal has a person at it. What a dead agent left on its terminal does not. */
function isUnattendedOrphan(
  { processes }: Context,
  { parent, terminal, group, foregroundGroup }: Sighting,
): boolean {
  const isOrphan = parent === 1 || REAPER.test(processes.get(parent)?.name ?? '');
  return isOrphan && (terminal === undefined || group !== foregroundGroup);
}
