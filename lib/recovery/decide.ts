// Recovery's decisions. Nothing here touches the world.
import { type Budget, isSpent } from '../custody/budget.ts';
import type { Backlog } from '../inbox/backlog.ts';
import type { Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import type { Disposition, Outcome, Standing } from './records.schema.ts';

export interface Conclusion {
  readonly disposition: Disposition;
  readonly reason: string;
  readonly detail: string;
}

export interface Judgement extends Conclusion {
  readonly outcome: Outcome;
}

/** What has become of a bound successor and its instruction. */
export interface Progress {
  /** Someone else has relaunched or ended the worker. */
  readonly replaced: boolean;
  readonly gatePassed: string | undefined;
  readonly handled: 'no' | 'by-successor' | 'before-launch';
  readonly effect: string | undefined;
  /** Its turn has ended on this `failed` or `blocked` line. */
  readonly gaveUp: string | undefined;
  readonly gone: boolean;
  readonly dialog: string | undefined;
  readonly rung: Backlog['step'] | undefined;
  readonly tookTurns: boolean;
  /** The window has run out, and no turn holds it open. */
  readonly outOfTime: boolean;
}

const CANCELLING = [
  'record-handled',
  'turn-started',
  'worker-active',
  'worker-replaced',
  'gate-inputs-changed',
  'superseded',
  'worker-exited',
  'declared-wait',
  'recovery-off',
];
const PASSING = ['custody-held', 'hook-running', 'push-under-way', 'task-leased'];
// What becomes of the attempt.
const OUTCOMES = {
  verifying: 'open',
  recovered: 'recovered',
  completed: 'settled',
  settled: 'settled',
  cancelled: 'cancelled',
  'retry-eligible': 'failed',
  escalated: 'failed',
} as const;

/** Incidents that a later pass may still change. */
export function isUnresolved({ disposition }: Pick<Standing, 'disposition'>): boolean {
  return disposition === 'deferred' || disposition === 'retry-eligible' || disposition === 'escalated';
}

export function concludeFrom({ code, reason }: { code: string; reason: string }): Conclusion {
  return { disposition: dispositionFor(code), reason: code, detail: reason };
}

/** An obstacle that should pass defers an incident until it is late, and from then on escalates it. */
export function withinPatience<C extends Conclusion>(found: C, earlier: Conclusion, isLate: boolean): C {
  const hasLasted = earlier.disposition === 'escalated' || (earlier.disposition === 'deferred' && isLate);
  const isOverdue = found.disposition === 'deferred' && found.reason === earlier.reason && hasLasted;
  return isOverdue ? { ...found, disposition: 'escalated' } : found;
}

/** Only a refusal that is proven to have come before any effect gives the attempt back. */
export function judgeEnding(
  ending: NonNullable<Transaction['ending']>,
  signalled: boolean,
  budget: Budget,
): Judgement {
  const { outcome, code, reason } = ending;
  if (outcome === 'cancelled')
    return { ...concludeFrom(ending), outcome: signalled ? 'cancelled' : 'released' };
  if (CANCELLING.includes(code)) return judgement('cancelled', code, reason);
  return code === 'successor-died' || isSpent(budget)
    ? failure(code, reason, budget)
    : judgement('escalated', code, reason);
}

/** A live successor is not a recovery. Only the handled instruction with its effect is. */
export function judgeProgress(seen: Progress, record: string, budget: Budget): Judgement {
  if (seen.replaced)
    return judgement('cancelled', 'worker-replaced', 'the successor was relaunched or ended by hand');
  if (seen.handled === 'before-launch')
    return judgement(
      'settled',
      'handled-before-launch',
      `${record} was handled as the old worker was being stopped`,
    );
  if (seen.handled === 'by-successor' && seen.effect)
    return judgement('recovered', 'effect-seen', `the successor handled ${record}, and ${seen.effect}`);
  if (seen.gatePassed) return judgement('completed', 'completion-passed', seen.gatePassed);
  if (seen.handled === 'no') return judgeUnhandled(seen, record, budget);
  if (seen.gaveUp)
    return judgement(
      'settled',
      'successor-gave-up',
      `the successor handled ${record}, and wrote ${seen.gaveUp}`,
    );
  return seen.outOfTime || seen.gone
    ? judgement('settled', 'no-effect-seen', `the successor handled ${record}, but no effect of it has shown`)
    : judgement(
        'verifying',
        'awaiting-effect',
        `the successor handled ${record}; its effect has not shown yet`,
      );
}

function judgeUnhandled(seen: Progress, record: string, budget: Budget): Judgement {
  if (seen.gone) return failure('successor-died', `the successor ended without handling ${record}`, budget);
  if (seen.dialog)
    return judgement('escalated', 'successor-in-dialog', `the successor waits in a dialog: ${seen.dialog}`);
  if (seen.rung === 'unanswered')
    return failure('successor-wedged', `the successor starts no turn for ${record} either`, budget);
  if (seen.rung === 'ignored' || (seen.outOfTime && seen.tookTurns))
    return judgement(
      'escalated',
      'successor-ignores-record',
      `the successor takes turns, but leaves ${record} unhandled`,
    );
  return seen.outOfTime
    ? failure('record-unhandled', `the successor did not handle ${record} in time`, budget)
    : judgement(
        'verifying',
        'awaiting-record',
        `the successor is running, and has not handled ${record} yet`,
      );
}

function dispositionFor(code: string): Disposition {
  if (code === 'completion-passed') return 'completed';
  if (CANCELLING.includes(code)) return 'cancelled';
  return PASSING.includes(code) ? 'deferred' : 'escalated';
}

function failure(reason: string, detail: string, budget: Budget): Judgement {
  return isSpent(budget)
    ? judgement('escalated', 'budget-exhausted', `${detail}; both automatic relaunches are spent`)
    : judgement('retry-eligible', reason, detail);
}

function judgement(disposition: keyof typeof OUTCOMES, reason: string, detail: string): Judgement {
  return { disposition, outcome: OUTCOMES[disposition], reason, detail };
}
