// Whatever an agent tells of its work, through a hook, an extension or a log, is put into these few events.
import type { Disk } from '../system/disk.ts';
import { type ForeignJson, parseJson } from '../system/text.ts';
import { RecentMap } from '../task/recent.ts';

export interface Ending {
  /** `no-model-call` is a turn that opened and closed without asking the model anything. It answers no doorbell. */
  readonly why: 'finished' | 'interrupted' | 'error' | 'no-model-call';
  /** The model's last message, or the error's. */
  readonly text?: string | undefined;
  /** The agent's own name for the error, or its HTTP status. */
  readonly code?: string | undefined;
  /** What kind of error it is, if the agent shows that. `provider` is a limit or an outage. */
  readonly trouble?: 'provider' | 'signed-out' | 'context-full' | undefined;
  /** When the provider says that a limit ends, in epoch milliseconds. */
  readonly resetMs?: number | undefined;
  /** The agent will go on by itself after that. */
  readonly resumesItself?: boolean | undefined;
}

export type Limit = Pick<Ending, 'resetMs' | 'resumesItself'>;

export interface Session {
  readonly id: string;
  readonly log?: string | undefined;
  /** The process that runs it. */
  readonly pid?: number | undefined;
}

/** Work that goes on beside a turn, or outside one. */
export type SideWork = 'compaction' | 'subagent' | 'job';

export type TurnEvent =
  | { readonly kind: 'session'; readonly session: Session }
  /** `run` tells turns apart where several can be open at once. */
  | { readonly kind: 'open'; readonly run?: string; readonly prompt?: string }
  | { readonly kind: 'call' }
  /** The model has said something, or a tool has started, printed or ended. An error or a retry is none of these. */
  | { readonly kind: 'move' }
  /** While this is open, the agent waits for its model and tells of the answer's pieces as they come. */
  | { readonly kind: 'stream'; readonly isOpen: boolean }
  /** What it has learnt of a usage limit in this turn. */
  | { readonly kind: 'limit'; readonly limit: Limit }
  | { readonly kind: 'ask'; readonly question: string }
  | { readonly kind: 'side-work'; readonly work?: SideWork | undefined }
  | { readonly kind: 'close'; readonly run?: string; readonly ending?: Ending };

/** How to read a file of JSON lines. */
export interface LogFormat {
  /** A line that holds none of these is not parsed. */
  readonly hints: readonly string[];
  eventsOf(record: ForeignJson): TurnEvent[];
  /** In epoch milliseconds, if its lines say when they were written. */
  timeOf?(record: ForeignJson): number;
  /** Its turns can overlap, so its end does not tell whether one is open. */
  readonly overlaps?: boolean;
}

/** What the events of one file add up to. Times are epoch milliseconds, or 0. */
export interface History {
  /** Unknown until a turn has opened, and after a line that is half written. */
  readonly state: 'busy' | 'idle' | 'unknown';
  /** Changes whenever the model may have been called. It is 0 until then. */
  readonly mark: number;
  readonly hasEvents: boolean;
  /** When the state was last shown. */
  readonly shownMs: number;
  readonly calledMs: number;
  readonly movedMs: number;
  readonly openedMs: number;
  readonly endedMs: number;
  /** That of the latest turn. */
  readonly ending?: Ending | undefined;
  readonly limit?: Limit | undefined;
  readonly streams?: boolean;
  readonly question?: string | undefined;
  readonly sideWork?: SideWork | undefined;
  readonly session?: Session | undefined;
  readonly prompt?: string | undefined;
  readonly promptedMs?: number;
}

export const NO_HISTORY: History = {
  state: 'unknown',
  mark: 0,
  hasEvents: false,
  shownMs: 0,
  calledMs: 0,
  movedMs: 0,
  openedMs: 0,
  endedMs: 0,
};

const TAIL_BYTES = 256 * 1024;

// A log grows to many megabytes and is asked about at every poll, so each part is read once.
const readers = new RecentMap<Reader>();

/**
 * Only as much of the file's end is read as holds a turn and its last step, so what came before that step is known to
 * some readers only. A resumed conversation keeps its log, in which the lines before `sinceMs` are an earlier worker's.
 */
export function readHistory(disk: Disk, format: LogFormat, path: string, sinceMs = 0): History {
  const found = disk.stat(path);
  if (found === undefined) return NO_HISTORY;
  const { inode, size } = found;
  let reader = readers.get(path);
  if (reader?.inode === inode && reader.sinceMs === sinceMs && reader.readTo <= size)
    return reader.advance(disk, path, size);
  for (let span = format.overlaps ? size : TAIL_BYTES; ; span *= 8) {
    reader = new Reader(format, inode, sinceMs, Math.max(0, size - span));
    const history = reader.advance(disk, path, size);
    const hasStep = (format.timeOf ? history.movedMs : history.mark) > 0;
    if (span < size && !reader.hasSeenEarlier && !(reader.hasOpened && hasStep)) continue;
    readers.set(path, reader);
    return history;
  }
}

/** What a file says now, if it has been read before. */
export function rereadHistory(disk: Disk, path: string): History {
  const reader = readers.get(path);
  return reader ? readHistory(disk, reader.format, path, reader.sinceMs) : NO_HISTORY;
}

/** `offset` is where the event's line ends, which is the same for every reader. */
function withEvent(history: History, event: TurnEvent, atMs: number, offset: number): History {
  const moved = { mark: offset, movedMs: atMs, question: undefined };
  switch (event.kind) {
    case 'session':
      return { ...history, session: event.session };
    case 'open':
      return {
        ...history,
        ...(event.prompt !== undefined && { prompt: event.prompt, promptedMs: atMs }),
        openedMs: history.openedMs > history.endedMs ? history.openedMs : atMs,
        ending: undefined,
        limit: undefined,
      };
    case 'stream':
      return { ...history, streams: event.isOpen };
    case 'limit':
      return { ...history, limit: { ...history.limit, ...event.limit } };
    case 'call':
      return { ...history, mark: offset, calledMs: atMs, question: undefined };
    case 'move':
      return { ...history, ...moved };
    case 'ask':
      return { ...history, ...moved, question: event.question };
    case 'side-work':
      return { ...history, sideWork: event.work, mark: event.work ? offset : history.mark };
    case 'close': {
      const ended = event.ending && { ending: event.ending, endedMs: atMs };
      const mark = event.ending?.why === 'no-model-call' ? history.mark : offset;
      return { ...history, ...ended, mark, question: undefined, sideWork: undefined, streams: false };
    }
  }
}

class Reader {
  hasOpened = false;
  hasSeenEarlier = false;
  private history = NO_HISTORY;
  private readonly open = new Set<string | undefined>();
  /** A line since the last edge of a turn could not be read, and may have opened one. */
  private isTorn = false;

  constructor(
    readonly format: LogFormat,
    readonly inode: bigint,
    readonly sinceMs: number,
    public readTo: number,
  ) {}

  advance(disk: Disk, path: string, size: number): History {
    const bytes = (this.readTo < size && disk.readRange(path, this.readTo, size)) || Buffer.alloc(0);
    for (let start = 0; start < bytes.length; ) {
      const line = bytes.subarray(start, bytes.indexOf('\n', start) + 1 || bytes.length);
      const isWhole = line.at(-1) === 0x0a;
      const record = !isWhole || this.format.hints.some((hint) => line.includes(hint)) ? parseJson(line) : {};
      if (!isWhole && record === undefined) break;
      if (record === undefined) this.isTorn = true;
      else this.take(record, this.readTo + line.length - Number(isWhole));
      this.readTo += line.length;
      start += line.length;
    }
    const isSettled = this.hasOpened && !this.isTorn && this.readTo === size;
    return { ...this.history, state: this.open.size > 0 ? 'busy' : isSettled ? 'idle' : 'unknown' };
  }

  private take(record: ForeignJson, offset: number): void {
    for (const event of this.format.eventsOf(record)) {
      const atMs = this.format.timeOf?.(record) || 0;
      if (atMs > 0 && atMs < this.sinceMs) {
        this.hasSeenEarlier = true;
        return;
      }
      if (event.kind === 'open') this.open.add(event.run);
      if (event.kind === 'close') this.open.delete(event.run);
      this.hasOpened ||= event.kind === 'open';
      this.isTorn &&= event.kind !== 'open' && event.kind !== 'close';
      const shownMs = this.open.size > 0 || event.kind === 'close' ? atMs : this.history.shownMs;
      this.history = { ...withEvent(this.history, event, atMs, offset), shownMs, hasEvents: true };
    }
  }
}

/** The first question of a tool that asks the user, in the shape that most agents share. */
export function asking(input: ForeignJson): TurnEvent {
  return { kind: 'ask', question: `${input?.questions?.[0]?.question ?? 'a question, on its screen'}` };
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' ? `${value}` : undefined;
}
