import { descendantsOf, type Processes, type ProcessInfo, type Signal } from '../system/processes.ts';
import { no, type Probe, yes } from './probe.ts';

/** One process, for ever: a pid alone is reused. */
export interface Identity {
  readonly pid: number;
  readonly start: string;
  readonly boot: string;
}

/** A process at work on a record, and the leader of each process group that it started. */
export interface Driver {
  readonly identity: Identity;
  readonly children: Identity[];
}

export function identityOf(processes: Processes, { pid, start }: ProcessInfo): Identity {
  return { pid, start, boot: processes.boot() };
}

export function identify(processes: Processes, pid: number): Identity | undefined {
  const found = processes.get(pid);
  return found && identityOf(processes, found);
}

export function ownIdentity(processes: Processes): Identity {
  const identity = identify(processes, processes.self);
  if (identity === undefined) throw new Error('the process table does not show our own process');
  return identity;
}

export function isSame(one: Identity, other: Identity): boolean {
  return one.pid === other.pid && one.start === other.start && one.boot === other.boot;
}

/** Whichever living process has that pid. A suspended process lives; a zombie does not. */
export function findByPid(processes: Processes, pid: number): ProcessInfo | undefined {
  const found = processes.get(pid);
  return found?.state === 'zombie' ? undefined : found;
}

/** The process, if it still lives. */
export function findAlive(processes: Processes, identity: Identity): ProcessInfo | undefined {
  const found = findByPid(processes, identity.pid);
  return found && isSame(identityOf(processes, found), identity) ? found : undefined;
}

export function signalIfAlive(processes: Processes, identity: Identity, signal: Signal): void {
  if (findAlive(processes, identity)) processes.signal(identity.pid, signal);
}

/** Those of these children that live, with their process groups and their descendants. */
export function survivorsOf(processes: Processes, children: readonly Identity[]): ProcessInfo[] {
  // A group's id is not reused while it has members, so a stranger at that pid means the group has ended.
  const groups = children
    .filter(
      (child) => child.boot === processes.boot() && (processes.get(child.pid) ?? child).start === child.start,
    )
    .map(({ pid }) => pid);
  const table = groups.length === 0 ? [] : processes.list();
  const members = table.filter(({ pid, group }) => groups.includes(pid) || groups.includes(group));
  return [...members, ...descendantsOf(table, groups)].filter(({ state }) => state !== 'zombie');
}

/** Yes when the driver, the process groups that it started and their descendants have all ended. */
export function probeDriverGone(processes: Processes, { identity, children }: Driver): Probe {
  if (findAlive(processes, identity)) return no('driver-alive', `pid ${identity.pid} is still running`);
  const [survivor] = survivorsOf(processes, children);
  return survivor
    ? no(
        'driver-alive',
        `pid ${survivor.pid} (${survivor.name}), started by pid ${identity.pid}, is still running`,
      )
    : yes(`pid ${identity.pid} and what it started have ended`);
}
