// Questions that a worker has put in its status log, each under a key, and whether they are still open.
import type { Environment } from '../system/system.ts';
import { statusVerb } from './status-log.ts';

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
