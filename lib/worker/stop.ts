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
import { realWorktree, type Task } from '../task/task.ts';
import type { Agent } from './agent.ts';
import { type Family, namesDirectory, type Scan, type Sighting, scanWriters } from './family.ts';
import { readMark } from './mark.ts';
import { agentMatcher, isOrphan, isShell, servicesOf } from './programs.ts';
import type { Other } from './record.schema.ts';
import { readWorkerRecord } from './record.ts';

const SETTLE_MS = 10_000;
const MAX_UNSETTLED_SCANS = 3;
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
  let scan: Scan | undefined;
  const isStill = await waitFor(context.clock, SETTLE_MS, async () => {
    scan = await scanWriters(context, task, withMembers(family, frozen), scan);
    const running = scan.members.filter(({ suspended }) => !suspended);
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

export function withScan(family: Family, { members, exempt }: Scan): Family {
  // What has turned out to be a daemon, or has found an audience, is no longer the worker's to answer for.
  const kept = family.members.filter(({ pid }) => !exempt.some((other) => other.pid === pid));
  return withMembers({ ...family, members: kept }, members);
}

/** Notes what a stop is about to signal, and what it will not. */
function withOthers(family: Family, { members, exempt }: Scan): Family {
  const ended = members
    .filter(({ pid }) => pid !== family.agent?.pid)
    .map(({ pid, name }): Other => ({ pid, name, fate: 'ended' }));
  const others = new Map([...(family.others ?? []), ...ended, ...exempt].map((other) => [other.pid, other]));
  return { ...family, others: [...others.values()] };
}

/** TERM, the grace, then KILL for whatever a scan still finds. The last scan says whether it worked. */
export async function terminate(
  context: Context,
  task: Task,
  known: Family,
  earlier?: Scan,
): Promise<{ family: Family; scan: Scan }> {
  const { clock, env } = context;
  let family = known;
  let scan = earlier;
  const lookAgain = async (): Promise<Scan> => {
    for (let scans = 1; ; scans++) {
      scan = await scanWriters(context, task, family, scan);
      family = withOthers(withScan(family, scan), scan);
      if (scan.isSettled || scan.members.length > 0 || scans === MAX_UNSETTLED_SCANS) return scan;
    }
  };
  const first = await lookAgain();
  if (first.members.length === 0) return { family, scan: first };
  signalAll(context, first.members, 'SIGTERM');
  thaw(context, first.members);
  const graceMs = durationSetting(env, 'FM_RECOVERY_STOP_GRACE_SECS');
  await waitFor(clock, graceMs, () => areGone(context, first.members));
  await waitFor(clock, SETTLE_MS, async () => {
    const { members } = await lookAgain();
    signalAll(context, members, 'SIGKILL');
    return members.length === 0;
  });
  return { family, scan: scan ?? first };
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
  const ancestors = identity ? ancestorsOf(processes, identity.pid) : [];
  const shell = agent.pane && agent.pane.pid !== identity?.pid && processes.get(agent.pane.pid);
  const above = [...(shell ? [shell] : []), ...ancestors].map((entry) => identityOf(processes, entry));
  const { launcher, survivors = [] } = readWorkerRecord(context, task) ?? {};
  return {
    agent: identity,
    members: survivors,
    spared: launcher ? [launcher, ...above] : above,
    isMarked: Boolean(launcher && readMark(context, task)),
  };
}

/** Yes when nobody but the worker may be writing to the worktree. `latest` is a scan that was just made. */
export function probeOnlyWorker(context: Context, task: Task, family: Family, latest?: Scan): Promise<Probe> {
  return patiently(context, task, family, latest, (scan) => probeStrangers(context, task, scan));
}

/** Yes when a fresh scan finds no writer at all. No successor starts without it. */
export function probeNoWriter(context: Context, task: Task, family: Family, latest?: Scan): Promise<Probe> {
  return patiently(context, task, family, latest, (scan) => {
    const [survivor] = scan.members;
    return survivor
      ? no(
          'writer-survived',
          `pid ${survivor.pid} (${survivor.name}) of the old worker is still alive; end it`,
        )
      : probeStrangers(context, task, scan);
  });
}

async function patiently(
  context: Context,
  task: Task,
  family: Family,
  latest: Scan | undefined,
  judge: (scan: Scan) => Probe,
): Promise<Probe> {
  let probe = judge(latest ?? (await scanWriters(context, task, family)));
  if (probe.answer === 'yes') return probe;
  await waitFor(context.clock, STRANGER_PATIENCE_MS, async () => {
    probe = judge(await scanWriters(context, task, family));
    return probe.answer === 'yes';
  });
  return probe;
}

function probeStrangers(context: Context, task: Task, { visitors, opaque }: Scan): Probe {
  const suspect = ({ pid, name }: Sighting, suspicion: string): Probe =>
    no(
      'foreign-writer',
      `pid ${pid} (${name}) ${suspicion}, and is not provably the worker's; end it or let it finish`,
    );
  for (const visitor of visitors) {
    const suspicion = suspicionOf(context, task, visitor);
    if (suspicion !== undefined) return suspect(visitor, suspicion);
  }
  const worktree = realWorktree(context, task);
  const script = opaque.find(
    (entry) => isShell(entry) && isUnattended(context, entry) && namesDirectory(context, entry, worktree),
  );
  return script
    ? suspect(script, 'is a detached script that names the worktree')
    : yes('the process scan found no other writer');
}

function suspicionOf(context: Context, task: Task, visitor: Scan['visitors'][number]): string | undefined {
  const written = visitor.files.find(({ writable }) => writable);
  if (written) return `has ${written.path} open for writing`;
  if (!visitor.isInside || servicesOf(context)(visitor)) return undefined;
  if (agentMatcher(context, task)(visitor)) return 'is another agent working in the worktree';
  if (visitor.isServed && !isShell(visitor)) return 'runs in the worktree under a shared server';
  return isUnattended(context, visitor) ? 'runs unattended in the worktree' : undefined;
}

/**
 * What holds a terminal has a person at it. What a dead agent left on its terminal does not, and nor may a
 * script that a daemon was asked to run by someone whom we cannot see.
 */
function isUnattended(context: Context, entry: Sighting): boolean {
  const { processes } = context;
  const { pid, parent, terminal, group, foregroundGroup, isOpaque } = entry;
  if (isOrphan(processes, entry)) return terminal === undefined || group !== foregroundGroup;
  const host = isOpaque && isShell(entry) && processes.arguments(pid)[1] === '-c' && processes.get(parent);
  return host ? servicesOf(context)(host) === 'daemon' : false;
}

const EXEMPTIONS = {
  daemon: 'a shared daemon',
  window: 'it has a window',
  terminal: 'a person may be at its terminal',
};

/** For a result: what was ended besides the agent, and what was left running. Each is empty if there is none. */
export function describeOthers(others: readonly Other[] = []): { ended: string; spared: string } {
  const ended = others.flatMap(({ pid, name, fate }) => (fate === 'ended' ? `pid ${pid} (${name})` : []));
  const spared = others.flatMap(({ pid, name, fate }) =>
    fate === 'ended' ? [] : `pid ${pid} (${name}: ${EXEMPTIONS[fate]})`,
  );
  return { ended: ended.join(', '), spared: spared.join(', ') };
}

/** The same as sentences. */
export function tellOfOthers(others: readonly Other[] | undefined): string[] {
  const { ended, spared } = describeOthers(others);
  return [ended && `ended with the worker: ${ended}`, spared && `left running: ${spared}`].filter(Boolean);
}
