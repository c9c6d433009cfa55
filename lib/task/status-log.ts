// state/<id>.status: append-only `<verb>[ [key=<slug>]]: <note>` lines, written by the worker.
import { appendLines } from '../system/disk.ts';
import type { Environment } from '../system/system.ts';
import { filledLines, oneLine } from '../system/text.ts';
import type { Context } from './home.ts';
import { taskPath } from './paths.ts';

/** Tags the lines that recovery writes. */
export const RECOVERY_KEY = '[key=auto-recovery]';

const MAX_LINE_BYTES = 1024 * 1024;
const TAIL_BYTES = 64 * 1024;

/** In lower case, without any bracketed tags or emphasis. Empty for a line that has no colon. */
export function statusVerb(line: string): string {
  const colon = line.indexOf(':');
  const verb = colon < 0 ? '' : (line.slice(0, colon).split('[')[0] ?? '').toLowerCase();
  // A question counts as an item of a list too. Any other item is only a detail of the line above it.
  return verb
    .replace(/^\s*[-+*]\s+(?=\W*(needs-decision|blocked))/, '')
    .replace(/^[*_`]+|[*_`]+$/g, '')
    .trim();
}

/** The worker has said that it is waiting on something outside itself. */
export function isDeclaredWait(context: Pick<Context, 'env'>, line: string): boolean {
  return isPause(context, line) || isCaptainHold(context.env, line);
}

export function isPause({ env }: Pick<Context, 'env'>, line: string): boolean {
  return statusVerb(line) === (env.FM_CLASSIFY_PAUSED_VERB || 'paused');
}

export function isWorkerLine(line: string): boolean {
  return !line.includes(`${RECOVERY_KEY}:`);
}

export function statusSize({ disk, home }: Context, id: string): number {
  return disk.stat(taskPath(home, id, 'status'))?.size ?? 0;
}

/** Where the worker's last line ends. What recovery appends after it does not move that. */
export function workerLogEnd(context: Context, id: string): number {
  const size = statusSize(context, id);
  const start = Math.max(0, size - TAIL_BYTES);
  const tail = context.disk.readRange(taskPath(context.home, id, 'status'), start, size);
  const lines = tail?.toString('latin1').split(/[\r\n]/) ?? [];
  const last = lines.findLastIndex((line) => line !== '' && isWorkerLine(line));
  return start + lines.slice(0, last + 1).join('\n').length;
}

/** The lines that are not blank, from a byte offset on. */
export function statusLinesFrom(context: Context, id: string, offset: number): string[] {
  return linesBetween(context, id, offset, statusSize(context, id));
}

/** The last line that is not blank, or an empty string. Its cost does not grow with the log. */
export function lastStatusLine(
  context: Context,
  id: string,
  counts: (line: string) => boolean = Boolean,
): string {
  const size = statusSize(context, id);
  for (let span = 512; ; span *= 8) {
    const lines = linesBetween(context, id, Math.max(0, size - span), size).filter(counts);
    // With one line in view, its start may lie further back.
    if (lines.length > 1 || span >= size || (span > MAX_LINE_BYTES && lines.length > 0))
      return lines.at(-1) ?? '';
  }
}

function linesBetween({ disk, home }: Context, id: string, start: number, end: number): string[] {
  const bytes = start < end ? disk.readRange(taskPath(home, id, 'status'), start, end) : undefined;
  return filledLines(bytes?.toString() ?? '');
}

/** Returns the number of bytes that it added. */
export function appendStatusLine({ disk, home }: Context, id: string, line: string): number {
  return appendLines(disk, taskPath(home, id, 'status'), `${oneLine(line)}\n`);
}

/** A question that a worker has put in its log, under a key. */
export interface Decision {
  readonly key: string;
  readonly verb: 'needs-decision' | 'blocked';
  readonly note: string;
  /** Which of the given lines opened it. */
  readonly index: number;
}

/** `[key=…]` before the colon or at the head of the note, else `default`. Undefined if it is malformed. */
export function decisionKey(line: string): string | undefined {
  const [, key = 'default'] =
    /^[^:]*?\[key=([^\]]*)\]/.exec(line) ?? /^[^:]*:\s*\[key=([^\]]*)\]/.exec(line) ?? [];
  return /^[\w.-]+$/.test(key) ? key : undefined;
}

export function isResolution(env: Environment, line: string): boolean {
  return statusVerb(line) === (env.FM_CLASSIFY_RESOLVE_VERB || 'resolved');
}

export function isCaptainHold(env: Environment, line: string): boolean {
  return statusVerb(line) === (env.FM_CLASSIFY_CAPTAIN_HELD_VERB || 'captain-held');
}

/** The decision that a line asks for, if it asks for one in due form. */
export function decisionIn(line: string, index: number): Decision | undefined {
  const verb = statusVerb(line);
  if (verb !== 'needs-decision' && verb !== 'blocked') return undefined;
  const key = decisionKey(line);
  return key !== undefined && mayUseKey(key, line) ? { key, verb, note: noteOf(line), index } : undefined;
}

/** A later question replaces an earlier one under the same key. */
export function openDecisions(env: Environment, lines: readonly string[]): Map<string, Decision> {
  const open = new Map<string, Decision>();
  for (const [index, line] of lines.entries()) {
    const decision = decisionIn(line, index);
    const closed = isResolution(env, line) || isCaptainHold(env, line) ? decisionKey(line) : undefined;
    if (decision) open.set(decision.key, decision);
    else if (closed !== undefined && mayUseKey(closed, line)) open.delete(closed);
  }
  return open;
}

/** `pending-reply-*` keys belong to FirstMate's reply tracking, which marks its own lines. */
function mayUseKey(key: string, line: string): boolean {
  const ownLine = /^(pending-reply-.*:|correlated pending reply reconciled)/;
  return !key.startsWith('pending-reply-') || ownLine.test(noteOf(line));
}

function noteOf(line: string): string {
  return line.replace(/^[^:]*:\s*(\[key=[^\]]*\]\s*)?/, '');
}
