// Each wake costs the supervisor a model turn, so a status line waits for the end of its turn and shares
// one wake with it. The grace is only the longest that it waits.

export interface Waiting {
  readonly graceMs: number;
  /** Since the oldest unseen signal. */
  readonly waitedMs: number;
  /** When the unseen status and the unseen turn end were written, if there is one. */
  readonly statusAt: bigint | undefined;
  readonly turnEndAt: bigint | undefined;
  /** A shell makes the log a moment before it writes the first line. */
  readonly isStatusEmpty?: boolean;
  /** What the worker's own hooks say, if they say anything. */
  readonly turn: 'busy' | 'idle' | 'unknown';
  /** Since the status log or the busy record last changed. */
  readonly quietMs: number;
}

/** A hook may report idle just before it touches the turn-end file; an interrupted turn never touches it. */
const SETTLE_MS = 1000;

/** Milliseconds for which the signals should still be held back. */
export function remainingGrace(waiting: Waiting): number {
  const { graceMs, waitedMs, statusAt, turnEndAt, isStatusEmpty, turn, quietMs } = waiting;
  if (isStatusEmpty && waitedMs < SETTLE_MS) return SETTLE_MS - waitedMs;
  const left = Math.max(0, graceMs - waitedMs);
  // Some harnesses touch the file after every tool call, and others before they report idle.
  if (turn === 'busy') return left;
  if (turnEndAt !== undefined && turnEndAt >= (statusAt ?? 0n)) return 0;
  return turn === 'idle' ? Math.min(left, Math.max(0, SETTLE_MS - quietMs)) : left;
}
