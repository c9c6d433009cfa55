// Recovery's decisions. Nothing here touches the world.
import { type Budget, isSpent } from '../custody/budget.ts';
import type { Stall } from '../inbox/stall.ts';
import type { Transaction } from '../relaunch/transaction.schema.ts';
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
  readonly gone: boolean;
  readonly dialog: string | undefined;
  readonly rung: Stall['rung'] | undefined;
  readonly tookTurns: boolean;
  /** The window has run out, and no turn holds it open. */
  readonly outOfTime: boolean;
}

const CANCELLING = [
  'record-handled',
  'turn-started',
  'worker-replaced',
  'gate-inputs-changed',
  'superseded',
  'worker-exited',
  'declared-wait',
  'recovery-off',
];
const PASSING = ['custody-held', 'push-under-way', 'task-leased'];

/** Incidents that a later pass may still change. */
export function isUnresolved({ disposition }: Pick<Standing, 'disposition'>): boolean {
  return disposition === 'deferred' || disposition === 'retry-eligible' || disposition === 'escalated';
}

export function concludeFrom(
  { code, reason }: { code: string; reason: string },
  outOfPatience: boolean,
): Conclusion {
  if (CANCELLING.includes(code)) return { disposition: 'cancelled', reason: code, detail: reason };
  return {
    disposition: PASSING.includes(code) && !outOfPatience ? 'deferred' : 'escalated',
    reason: code,
    detail: reason,
  };
}

/** Only a refusal that is proven to have come before any effect gives the attempt back. */
export function judgeEnding(
  ending: NonNullable<Transaction['ending']>,
  signalled: boolean,
  budget: Budget,
): Judgement {
  if (ending.outcome === 'cancelled')
    return { ...concludeFrom(ending, false), outcome: signalled ? 'cancelled' : 'released' };
  if (ending.code === 'successor-died') return failure(ending.code, ending.reason, budget);
  const wasTakenOver = ending.code === 'superseded' || ending.code === 'worker-replaced';
  const disposition = wasTakenOver ? 'cancelled' : 'escalated';
  return {
    disposition,
    reason: ending.code,
    detail: ending.reason,
    outcome: wasTakenOver ? 'cancelled' : 'failed',
  };
}

/** A live successor is not a recovery. Only the handled instruction with its effect is, or the completion gate. */
export function judgeProgress(seen: Progress, record: string, budget: Budget): Judgement {
  const end = (
    outcome: 'recovered' | 'settled' | 'cancelled',
    reason: string,
    detail: string,
  ): Judgement => ({ disposition: outcome, outcome, reason, detail });
  const escalate = (reason: string, detail: string): Judgement => ({
    disposition: 'escalated',
    outcome: 'failed',
    reason,
    detail,
  });
  const verifying = (reason: string, detail: string): Judgement => ({
    disposition: 'verifying',
    outcome: 'open',
    reason,
    detail,
  });

  if (seen.replaced)
    return end('cancelled', 'worker-replaced', 'the successor was relaunched or ended by hand');
  if (seen.handled === 'before-launch')
    return end(
      'settled',
      'handled-before-launch',
      `${record} was handled as the old worker was being stopped`,
    );
  if (seen.handled === 'by-successor' && seen.effect)
    return end('recovered', 'effect-seen', `the successor handled ${record}, and ${seen.effect}`);
  if (seen.gatePassed) return end('recovered', 'completion-passed', seen.gatePassed);
  if (seen.handled === 'by-successor') {
    return seen.outOfTime || seen.gone
      ? end('settled', 'no-effect-seen', `the successor handled ${record}, but no effect of it has shown`)
      : verifying('awaiting-effect', `the successor handled ${record}; its effect has not shown yet`);
  }
  if (seen.gone) return failure('successor-died', `the successor ended without handling ${record}`, budget);
  if (seen.dialog) return escalate('successor-in-dialog', `the successor waits in a dialog: ${seen.dialog}`);
  if (seen.rung === 'unanswered')
    return failure('successor-wedged', `the successor starts no turn for ${record} either`, budget);
  if (seen.rung === 'ignored' || (seen.outOfTime && seen.tookTurns)) {
    return escalate('successor-ignores-record', `the successor takes turns, but leaves ${record} unhandled`);
  }
  return seen.outOfTime
    ? failure('record-unhandled', `the successor did not handle ${record} in time`, budget)
    : verifying('awaiting-record', `the successor is running, and has not handled ${record} yet`);
}

function failure(reason: string, detail: string, budget: Budget): Judgement {
  if (!isSpent(budget)) return { disposition: 'retry-eligible', outcome: 'failed', reason, detail };
  return {
    disposition: 'escalated',
    outcome: 'failed',
    reason: 'budget-exhausted',
    detail: `${detail}, and both automatic relaunches are spent`,
  };
}
