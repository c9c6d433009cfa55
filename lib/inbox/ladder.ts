// The re-ring ladder's decisions. Nothing here touches the world.
import type { Instant } from '../system/clock.ts';
import type { Ring } from './doorbell.ts';
import type { Ladder } from './ladder.schema.ts';

export interface LadderRules {
  readonly graceMs: number;
  readonly rings: number;
}

export type NextStep =
  | 'wait'
  | 'ring'
  /** Enough doorbells went out, each with time to be answered, and no model was called. */
  | 'unanswered'
  /** The worker took turns and still left the record. */
  | 'ignored';

export const SCREEN_MOVES = 'the screen changes by itself';

// However short the grace is set, an agent needs a moment to start a turn and say so.
const LEAST_ANSWER_MS = 1000;

export function newLadder(
  start: Pick<Ladder, 'record' | 'generation' | 'mark' | 'since' | 'waitMs'>,
): Ladder {
  return { version: 1, ...start, unanswered: 0, answered: 0, skipped: 0, cause: '', reported: false };
}

/** Any model call, and any other process, restarts the count of unanswered rings. */
export function withMark(ladder: Ladder, mark: string): Ladder {
  return mark === ladder.mark ? ladder : { ...withAnswer(ladder), mark, screen: undefined };
}

export function withAnswer(ladder: Ladder): Ladder {
  return ladder.unanswered === 0
    ? ladder
    : { ...ladder, unanswered: 0, answered: ladder.answered + 1, cause: '' };
}

/** The worker may be at work after all, so the rings that it has not answered prove nothing. */
export function withDoubt(ladder: Ladder, cause: string): Ladder {
  const { unanswered, skipped } = ladder;
  return unanswered === 0 ? ladder : { ...ladder, unanswered: 0, skipped: skipped + unanswered, cause };
}

/** A screen that differs from one that was seen after the same ring has changed by itself. */
export function withScreen(ladder: Ladder, screen: NonNullable<Ladder['screen']>): Ladder {
  const earlier = ladder.screen?.rung === screen.rung ? ladder.screen : undefined;
  if (earlier?.digest === screen.digest) return ladder;
  return { ...(earlier ? withDoubt(ladder, SCREEN_MOVES) : ladder), screen };
}

export function withRing(
  ladder: Ladder,
  { outcome, detail }: Ring,
  now: Instant,
  rules: LadderRules,
): Ladder {
  if (outcome !== 'rang')
    return {
      ...ladder,
      skipped: ladder.skipped + 1,
      cause: detail,
      since: now,
      waitMs: Math.max(rules.graceMs, LEAST_ANSWER_MS),
    };
  const unanswered = ladder.unanswered + 1;
  const waitMs = unanswered < rules.rings ? rules.graceMs : Math.max(rules.graceMs, LEAST_ANSWER_MS);
  return { ...ladder, unanswered, cause: '', since: now, waitMs, screen: undefined };
}

export function nextStep(ladder: Ladder, busy: boolean, waitedMs: number, { rings }: LadderRules): NextStep {
  if (busy || waitedMs < ladder.waitMs) return 'wait';
  if (ladder.unanswered > 0 && ladder.unanswered >= rings) return 'unanswered';
  return ladder.answered >= rings ? 'ignored' : 'ring';
}

/** Skipped rings go on being tried, but the supervisor hears of them once they have used the ladder up. */
export function isObstructed(ladder: Ladder, { rings }: LadderRules): boolean {
  return ladder.cause !== '' && ringsMade(ladder) >= rings;
}

export function ringsMade({ unanswered, answered, skipped }: Ladder): number {
  return unanswered + answered + skipped;
}
