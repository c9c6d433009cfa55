import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { type LockSystem, type OwnerLock, readHolder, tryOwnerLock } from './owner-lock.ts';

/** Outermost first. Taking a lock while holding it or a later one is an error. */
export const LOCK_ORDER = [
  'watcher',
  'follow',
  'lease-command',
  'relaunch',
  'control',
  'task-set',
  'spawn',
  'custody',
  'worktree',
  'run',
  'treehouse-project',
  'repository',
  'doorbell',
  'meta',
  'validation-plan',
  'pr-publication',
  'inbox-sequence',
  'busy',
  'status-presentation',
  'wake-queue',
  'watcher-down',
  'deliveries',
  'housekeeping',
] as const;

export interface LockSpec {
  readonly rank: (typeof LOCK_ORDER)[number];
  readonly path: string;
  /** How long to wait for it; 0 is a single try. */
  readonly waitMs: number;
  /** Makes it a `mkdir` lock that ages out. Those are for short bookkeeping, and never guard custody. */
  readonly staleMs?: number;
  /** What to say when it stays held. */
  readonly busyMessage?: string;
}

export type HeldLock = Omit<OwnerLock, 'directory'>;

/** The locks of one line of work. Work that runs beside it takes its own with `branch`. */
export class Locks {
  private readonly held: Set<LockSpec>;
  private readonly owned = new Map<LockSpec, HeldLock>();

  constructor(
    private readonly system: LockSystem,
    inherited: Iterable<LockSpec> = [],
    private readonly borrowed = new Set<string>(),
  ) {
    this.held = new Set(inherited);
  }

  branch(): Locks {
    return new Locks(this.system, this.held, this.borrowed);
  }

  /** For a lock that our parent holds on our behalf: taking it succeeds, and releasing it does nothing. */
  borrow({ path }: LockSpec): void {
    this.borrowed.add(path);
  }

  /** Does the work under the locks, or refuses with `lock-busy`. */
  async with<T>(specs: LockSpec | readonly LockSpec[], work: () => T | Promise<T>): Promise<T> {
    const taken: HeldLock[] = [];
    try {
      for (const spec of [specs].flat()) taken.unshift(await this.acquire(spec));
      return await work();
    } finally {
      for (const lock of taken) lock.release();
    }
  }

  async acquire(spec: LockSpec): Promise<HeldLock> {
    const lock = await this.tryAcquire(spec);
    if (lock) return lock;
    const pid = readHolder(this.system, spec.path)?.pid;
    const held = `${spec.path} is held by ${pid === undefined ? 'another process' : `pid ${pid}`}; try again`;
    throw new Refusal('lock-busy', spec.busyMessage ?? held);
  }

  /** Undefined if the lock stays held for the whole wait. */
  async tryAcquire(spec: LockSpec): Promise<HeldLock | undefined> {
    this.assertOrder(spec);
    const lock = await waitFor(this.system.clock, spec.waitMs, () => this.tryOnce(spec));
    if (lock === undefined) return undefined;
    this.held.add(spec);
    this.owned.set(spec, lock);
    const release = (): void => {
      if (this.held.delete(spec)) this.letGo(spec);
    };
    return { reclaimed: lock.reclaimed, isOurs: lock.isOurs, release };
  }

  /** Lets go of these locks for a program that takes them itself, and waits to have them back afterwards. */
  async lend(lent: readonly LockSpec[], waitMs: number, work: () => Promise<void>): Promise<void> {
    const specs = [...this.owned.keys()].filter((spec) => lent.some(({ path }) => path === spec.path));
    for (const spec of specs) this.letGo(spec);
    await work();
    for (const spec of specs) {
      const lock = await waitFor(this.system.clock, waitMs, () => this.tryOnce(spec));
      if (lock === undefined) throw new Refusal('lock-busy', spec.busyMessage ?? `${spec.path} is held`);
      this.owned.set(spec, lock);
    }
  }

  /** Whether a live process, this one included, holds an owner lock. It takes nothing. */
  isHeld({ path }: LockSpec): boolean {
    return readHolder(this.system, path)?.alive ?? false;
  }

  private letGo(spec: LockSpec): void {
    this.owned.get(spec)?.release();
    this.owned.delete(spec);
  }

  private async tryOnce({ path, staleMs }: LockSpec): Promise<HeldLock | undefined> {
    if (this.borrowed.has(path)) return { reclaimed: false, isOurs: () => true, release: () => {} };
    if (staleMs === undefined) return tryOwnerLock(this.system, path);
    const release = await this.system.disk.tryDirectoryLock(path, staleMs);
    return release && { reclaimed: false, isOurs: () => true, release };
  }

  private assertOrder({ rank }: LockSpec): void {
    const later = [...this.held].find((spec) => LOCK_ORDER.indexOf(spec.rank) >= LOCK_ORDER.indexOf(rank));
    if (later)
      throw new Error(`lock order: the ${rank} lock was asked for while holding the ${later.rank} lock`);
  }
}
