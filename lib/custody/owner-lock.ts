// FirstMate's lock protocol. A lock is a symlink to a directory that holds its owner's pid. A live owner
// keeps it for ever; a dead one is displaced under `<lock>.steal`, a lock of the same kind.
import { basename, dirname, join, resolve } from 'node:path';
import { readLine } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import { isSameLockIdentity } from '../system/processes.ts';
import { randomToken, type System } from '../system/system.ts';
import { findByPid } from './identity.ts';

export type LockSystem = Pick<System, 'disk' | 'clock' | 'processes' | 'random'>;

export interface OwnerLock {
  /** Where the owner's files are. FirstMate expects only `pid`, `pid-identity`, `fm-home` and `watcher-path`. */
  readonly directory: string;
  /** A dead owner was displaced to get the lock. */
  readonly reclaimed: boolean;
  isOurs(): boolean;
  release(): void;
}

export interface Holder {
  readonly directory: string;
  readonly pid: number | undefined;
  readonly alive: boolean;
}

// A lock without a pid may still be in the making.
const UNCLAIMED_GRACE_MS = 2000;
const MAX_STEAL_DEPTH = 8;

/** Undefined if nobody has the lock. */
export function readHolder({ disk, clock, processes }: LockSystem, path: string): Holder | undefined {
  const found = disk.stat(path);
  if (found === undefined) return undefined;
  const directory = resolve(dirname(path), disk.readLink(path) ?? path);
  const text = readLine(disk, join(directory, 'pid'));
  if (!/^\d+$/.test(text)) {
    const alive = Math.abs(clock.now() - found.modifiedMs) < UNCLAIMED_GRACE_MS;
    return { directory, pid: undefined, alive };
  }
  const pid = Number(text);
  const recorded = readLine(disk, join(directory, 'pid-identity'));
  const running = findByPid(processes, pid) !== undefined;
  const alive = running && (recorded === '' || isSameLockIdentity(recorded, processes.lockIdentity(pid)));
  return { directory, pid, alive };
}

/** One try. */
export function tryOwnerLock(system: LockSystem, path: string, depth = 0): OwnerLock | undefined {
  const created = create(system, path, false);
  if (created) return created;
  const seen = readHolder(system, path);
  if (seen?.alive || depth === MAX_STEAL_DEPTH) return undefined;

  const steal = tryOwnerLock(system, `${path}.steal`, depth + 1);
  if (steal === undefined) return undefined;
  try {
    const holder = readHolder(system, path);
    const unchanged = holder?.directory === seen?.directory && holder?.pid === seen?.pid;
    if ((holder && (holder.alive || !unchanged)) || !steal.isOurs()) return undefined;
    if (holder) remove(system, path, holder.directory);
    const lock = create(system, path, true);
    return lock && { ...lock, reclaimed: holder !== undefined };
  } finally {
    steal.release();
  }
}

function create(system: LockSystem, path: string, holdsSteal: boolean): OwnerLock | undefined {
  const { disk, processes } = system;
  const isBeingStolen = (): boolean => !holdsSteal && disk.stat(`${path}.steal`) !== undefined;
  // Even a link that we took back at once would make the thief fail, and leave the lock to nobody.
  if (disk.stat(path) || isBeingStolen()) return undefined;
  const parent = disk.realPath(dirname(path));
  if (parent === undefined) throw new Refusal('lock-directory-missing', `${dirname(path)} does not exist`);

  const directory = join(parent, `${basename(path)}.owner.${randomToken(system, 6)}`);
  if (!disk.makeDirectory(directory)) return undefined;
  const isOurs = (): boolean => disk.readLink(path) === directory;
  const release = (): void => (isOurs() ? remove(system, path, directory) : disk.remove(directory));
  let won = false;
  try {
    disk.append(join(directory, 'pid'), `${processes.self}\n`);
    disk.append(join(directory, 'pid-identity'), `${processes.lockIdentity(processes.self) ?? ''}\n`);
    // A thief that saw the lock absent may be about to remove whatever is there.
    won = disk.symlink(directory, path) && !isBeingStolen() && isOurs();
  } finally {
    if (!won) release();
  }
  return won ? { directory, reclaimed: false, isOurs, release } : undefined;
}

function remove({ disk }: LockSystem, path: string, directory: string): void {
  disk.remove(path);
  // A link that someone pointed elsewhere must not take that place with it.
  if (basename(directory).startsWith(`${basename(path)}.owner.`)) disk.remove(directory);
}
