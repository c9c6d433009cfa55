// The types of the public library, shipped as they are. They import nothing, so a consumer needs no other package.

/** Opens the home that `directory` names, or else `FM_HOME`. */
export function openHome(options?: HomeOptions): Promise<Home>;

/** An expected "no". Its message says what changed, if anything, and what to run next. */
export class Refusal extends Error {
  private constructor();
  /** Stable, and the same as `error.code` in a command's `--json`. */
  readonly code: string;
}

export interface HomeOptions {
  readonly directory?: string;
  /** Settings, and the environment of the programs that are run. The default is `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>>;
}

export interface Home {
  readonly directory: string;
  /** Task ids, sorted. */
  listTasks(): string[];
  readTask(id: string): Task;
  /** Does the work while no recovery, relaunch, base sync, sweep or other holder touches the task. */
  withCustody<T>(id: string, request: CustodyRequest, work: (custody: Custody) => T | Promise<T>): Promise<T>;
  /** Does the work under some of a task's locks, which are taken in their order however they are listed. */
  withLocks<T>(id: string, request: LockRequest, work: () => T | Promise<T>): Promise<T>;
  /** Stores an instruction durably, then rings the worker's doorbell. */
  send(id: string, text: string, options?: SendOptions): Promise<Sent>;
  /** Replaces the worker in the same worktree, keeping all of its work. */
  relaunch(id: string, request: RelaunchRequest): Promise<Relaunched>;
}

/** A task's record, as it was when it was read. */
export interface Task {
  readonly id: string;
  readonly kind: string;
  readonly harness: string;
  readonly worktree: string;
  readonly project: string;
  /** Changes with each relaunch. */
  readonly generation: string;
  /** The last value of each key in the record. */
  readonly values: Readonly<Record<string, string>>;
}

export interface CustodyRequest {
  /** Shown to whoever is kept out. */
  readonly purpose: string;
  /** How long to wait for another holder. The default is a minute. */
  readonly waitMs?: number;
}

export interface Custody {
  /** Read once custody was ours. */
  readonly task: Task;
  /** Names a child process that keeps the custody alive if this process is killed. */
  track(pid: number): void;
}

/** Outermost first. Custody comes between `spawn` and `doorbell`. */
export type LockName = 'control' | 'spawn' | 'doorbell' | 'meta';

export interface LockRequest {
  readonly locks: readonly LockName[];
  /** How long to wait for each. The default is a minute. */
  readonly waitMs?: number;
}

export interface SendOptions {
  /** The effect that proves it was carried out: `file:<path>`, `status:<regex>`, `commit` or `cmd:<shell>`. */
  readonly expect?: string;
  /** Sending the same id again stores nothing new. */
  readonly deliveryId?: string;
  /** False only stores it, and the watcher rings later. */
  readonly ring?: boolean;
}

export interface Sent {
  /** Its number in the task's inbox. */
  readonly seq: number;
  readonly duplicate: boolean;
  /** A doorbell went out. If none did, the watcher rings. */
  readonly rang: boolean;
}

export interface RelaunchRequest {
  /** What the next worker should know. It is added to the brief. */
  readonly note: string;
  readonly harness?: string;
  readonly model?: string;
  readonly effort?: 'default' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
}

export interface Relaunched {
  readonly task: Task;
  /** What the new agent asks, if it waits in a dialog. */
  readonly dialog: string | undefined;
}
