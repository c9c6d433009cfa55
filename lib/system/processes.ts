import { hasCode } from './errors.ts';
import { groupBy } from './text.ts';

export interface ProcessInfo {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  /** Opaque, and equal for processes on one controlling terminal. Undefined without one. */
  readonly terminal: string | undefined;
  /** The process group that holds that terminal. */
  readonly foregroundGroup: number;
  readonly state: 'running' | 'stopped' | 'zombie';
  /** Opaque start time. It does not move with the clock, the time zone or the locale. */
  readonly start: string;
  readonly name: string;
}

export interface ProcessDetails {
  readonly environment: { get(name: string): string | undefined; keys(): Iterable<string> };
  readonly directory: string;
  readonly files: readonly { readonly path: string; readonly writable: boolean }[];
}

/** Totals that grow while processes work. */
export interface Effort {
  readonly cpuMs: number;
  /** Read and written, on any descriptor. Where the system does not count them, 0. */
  readonly bytes: number;
}

/** A worker's PATH ends in an entry under this directory, which does not exist. See worker/mark.ts. */
export const MARK_DIRECTORY = '/fm-task-mark/';

export type Signal = 'SIGSTOP' | 'SIGCONT' | 'SIGTERM' | 'SIGKILL' | 'SIGUSR2';

/** The process table. A process that is gone is an answer; a table that cannot be read throws. */
export interface Processes {
  readonly self: number;
  /** Our user's id. */
  readonly user: number | undefined;
  /** Differs after each restart of the machine. */
  boot(): string;
  /** Whether any process has that pid. It costs one system call. */
  exists(pid: number): boolean;
  get(pid: number): ProcessInfo | undefined;
  list(): ProcessInfo[];
  /** Nearest first. It is cheaper than the whole table, and no proof that a process is absent. */
  descendants(pid: number): ProcessInfo[];
  /** On macOS all but the program and its script are parted at every space. Joined by spaces, they are exact. */
  arguments(pid: number): string[];
  /**
   * Leaves out processes that are gone, and those that the system does not let us inspect.
   * `files` holds only what is open at or under the given paths.
   */
  inspect(pids: readonly number[], ...under: string[]): Map<number, ProcessDetails>;
  /** The device from which a pane's first process reads. */
  terminalDevice(pid: number): string;
  effort(pids: readonly number[]): Effort;
  /** The string that FirstMate's locks keep in `pid-identity`. */
  lockIdentity(pid: number): string | undefined;
  /** Callers prove the pid's identity first: see custody/identity.ts. */
  signal(pid: number, signal: Signal): void;
}

/**
 * Whether two of FirstMate's lock identities name one process. On macOS they hold a local time, so of that
 * only the part is compared which no change of time zone can move.
 */
export function isSameLockIdentity(one: string, other: string | undefined): boolean {
  const zoneless = (identity: string): string =>
    identity.replace(
      /^\w{3} \w{3} +\d+ \d\d:(\d\d):(\d\d) \d{4}/,
      (_time, minutes, seconds) => `${Number(minutes) % 15}:${seconds}`,
    );
  return other !== undefined && zoneless(one) === zoneless(other);
}

const MAX_PID = 2 ** 31 - 1;

export function exists(pid: number): boolean {
  try {
    return pid >= 1 && pid <= MAX_PID && process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, 'ESRCH');
  }
}

export function descendantsOf<P extends ProcessInfo>(table: readonly P[], roots: Iterable<number>): P[] {
  const children = groupBy(table, ({ parent }) => parent);
  // A set visits what is added while it is being walked, so nearer descendants come first.
  const found = new Set([...roots].flatMap((pid) => children.get(pid) ?? []));
  for (const entry of found) for (const child of children.get(entry.pid) ?? []) found.add(child);
  return [...found];
}

/** Nearest first, without the process itself. */
export function ancestorsOf(processes: Pick<Processes, 'get'>, pid: number): ProcessInfo[] {
  const found = new Map<number, ProcessInfo>();
  let entry = processes.get(pid);
  while (entry && entry.parent > 0 && !found.has(entry.parent)) {
    entry = processes.get(entry.parent);
    if (entry) found.set(entry.pid, entry);
  }
  return [...found.values()];
}
