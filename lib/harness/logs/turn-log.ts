// Some agents take no hooks from a command line, but keep a log of their own in which each turn opens and closes.
import type { Disk } from '../../system/disk.ts';
import type { Environment } from '../../system/system.ts';
import { type ForeignJson, parseJson } from '../../system/text.ts';
import type { Home } from '../../task/home.ts';

export interface TurnEvent {
  readonly kind: 'open' | 'close' | 'cancel';
  /** Tells turns apart where several can be open at once. */
  readonly run?: string;
}

/** The log of each session that has run in a worktree. */
export type LogFinder = (worktree: string) => string[];

/** Where one agent keeps its logs, and how to read them. */
export interface TurnLog {
  /** The file in which a launch notes the root, as `<rootKey>=`. */
  note(home: Home, id: string): string;
  readonly rootKey: string;
  root(env: Environment): string;
  /** Goes through the root once, for any number of worktrees. */
  search(disk: Disk, root: string): LogFinder;
  /** What FirstMate's own reader needs in the note, given the logs that were there before the launch. */
  describe?(earlier: readonly string[], generation: string): string[];
  /** A line that holds none of these is not parsed. */
  readonly hints: readonly string[];
  eventOf(record: ForeignJson): TurnEvent | undefined;
  /** A cancelled turn is logged as such, and promptly. */
  readonly showsCancels: boolean;
}

export interface LoggedTurns {
  /** Unknown until a turn has opened, and after a line that is half written. */
  readonly state: 'busy' | 'idle' | 'unknown';
  /** How many times a turn has opened or closed. */
  readonly events: number;
  readonly cancels: number;
}

interface Progress {
  readonly inode: bigint;
  readonly open: Set<string>;
  hasOpened: boolean;
  /** A line since the last event could not be read, and may have opened a turn. */
  isTorn: boolean;
  events: number;
  cancels: number;
  readTo: number;
}

// A log grows to many megabytes and is asked about at every poll, so each part is read once.
const progressOf = new Map<string, Progress>();

export function readLoggedTurns(disk: Disk, format: TurnLog, path: string): LoggedTurns {
  const { inode = 0n, size = 0 } = disk.stat(path) ?? {};
  const known = progressOf.get(path);
  const progress =
    known?.inode === inode && known.readTo <= size
      ? known
      : { inode, open: new Set<string>(), hasOpened: false, isTorn: false, events: 0, cancels: 0, readTo: 0 };
  progressOf.set(path, progress);
  if (progress.readTo < size) advance(progress, format, disk.readRange(path, progress.readTo, size));
  const { open, hasOpened, isTorn, events, cancels, readTo } = progress;
  const isSettled = hasOpened && !isTorn && readTo === size;
  return { state: open.size > 0 ? 'busy' : isSettled ? 'idle' : 'unknown', events, cancels };
}

function advance(progress: Progress, format: TurnLog, bytes: Buffer = Buffer.alloc(0)): void {
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf('\n', start) + 1 || bytes.length;
    const line = bytes.subarray(start, end);
    const isLast = line.at(-1) !== 0x0a;
    const record = isLast || format.hints.some((hint) => line.includes(hint)) ? parseJson(line) : {};
    if (isLast && record === undefined) return;
    progress.isTorn ||= record === undefined;
    const event = record && format.eventOf(record);
    if (event) apply(progress, event);
    progress.readTo += line.length;
    start = end;
  }
}

function apply(progress: Progress, { kind, run = '' }: TurnEvent): void {
  if (kind === 'open') progress.open.add(run);
  else progress.open.delete(run);
  progress.hasOpened ||= kind === 'open';
  progress.isTorn = false;
  progress.events++;
  if (kind === 'cancel') progress.cancels++;
}
