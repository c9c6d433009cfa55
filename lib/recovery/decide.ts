// From a reason to a disposition, and to what becomes of the attempt. Nothing here touches the world.

import { type Budget, isSpent } from '../custody/budget.ts';
import type { Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import { type Cause, type Disposition, rowOf } from '../system/reasons.ts';
import type { Context } from '../task/home.ts';
import { attachCommand } from '../task/pane.ts';
import type { Task } from '../task/task.ts';
import type { Remedy } from './kinds/kind.ts';
import { type Detection, detect, policyOf } from './kinds/table.ts';
import type { Observation } from './observe.ts';
import type { Progress } from './progress.ts';
import type { Incident, Outcome, Standing } from './records.schema.ts';
import { afterProgress } from './records.ts';

export interface Conclusion {
  readonly disposition: Disposition;
  readonly reason: string;
  readonly detail: string;
}

export interface Judgement extends Conclusion {
  readonly outcome: Outcome;
}

interface Traits {
  /** Of an attempt that comes to this. */
  readonly outcome: Outcome;
  /** The supervisor hears of it. */
  readonly isTold: boolean;
  /** A later pass may still change it. */
  readonly isUnresolved: boolean;
}

export const TRAITS: Readonly<Record<Disposition, Traits>> = {
  none: { outcome: 'released', isTold: false, isUnresolved: false },
  cancelled: { outcome: 'cancelled', isTold: false, isUnresolved: false },
  completed: { outcome: 'settled', isTold: true, isUnresolved: false },
  verifying: { outcome: 'open', isTold: false, isUnresolved: false },
  recovered: { outcome: 'recovered', isTold: true, isUnresolved: false },
  settled: { outcome: 'settled', isTold: true, isUnresolved: false },
  deferred: { outcome: 'failed', isTold: false, isUnresolved: true },
  'retry-eligible': { outcome: 'failed', isTold: false, isUnresolved: true },
  escalated: { outcome: 'failed', isTold: true, isUnresolved: true },
};

export function concludeFrom({ code, reason }: Cause<string>): Conclusion {
  return { disposition: rowOf(code).disposition, reason: code, detail: reason };
}

/** What a pass is to do now. Counts decide nothing until the work has been looked at, since progress resets them. */
export function dueStep(seen: Observation, found: Detection): Remedy['step'] | undefined {
  if (reviewDueInMs(seen, found) === 0) return 'review';
  return found.dueInMs === 0 && found.remedy.step !== 'none' ? found.remedy.step : undefined;
}

/** A review is due when the remedy would be, had there been progress. Undefined if none is needed. */
export function reviewDueInMs(seen: Observation, found: Detection): number | undefined {
  const isCounted = found.remedy.step !== 'relaunch' || found.kind === 'rebooted';
  if (seen.isReviewed || !isCounted) return undefined;
  const hopeful = detect({ ...seen, tried: afterProgress(seen.tried) });
  return hopeful?.remedy.step === 'none' ? undefined : hopeful?.dueInMs;
}

/** Why an incident that was still waiting for something no longer is. */
export function whyOutdated(seen: Observation, standing: Standing): Cause | undefined {
  const { task, activity } = seen;
  if (!TRAITS[standing.disposition].isUnresolved) return undefined;
  const holds = policyOf(standing.incident).stillHolds(standing.incident, seen);
  if (holds.answer === 'no') return holds;
  if (task.generation !== standing.generation)
    return { code: 'worker-replaced', reason: 'someone else has relaunched the task' };
  if (standing.disposition === 'deferred' && seen.end?.by === 'person' && seen.pending.length === 0)
    return { code: 'worker-exited', reason: 'a person has ended the worker, or closed its window' };
  return seen.agent.state === 'alive' && activity.state === 'busy' && activity.mark !== standing.turnMark
    ? { code: 'turn-started', reason: 'the worker has started a turn' }
    : seen.exemption;
}

/** An obstacle that should pass defers an incident until it is late, and from then on escalates it. */
export function withinPatience<C extends Conclusion>(found: C, earlier: Conclusion, isLate: boolean): C {
  const hasLasted = earlier.disposition === 'escalated' || (earlier.disposition === 'deferred' && isLate);
  const isOverdue = found.disposition === 'deferred' && found.reason === earlier.reason && hasLasted;
  return isOverdue ? { ...found, disposition: 'escalated' } : found;
}

/** For a transaction that stopped short. Only a refusal that provably came before any effect gives the attempt back. */
export function judgeEnding(
  ending: NonNullable<Transaction['ending']>,
  signalled: boolean,
  budget: Budget,
): Judgement {
  const conclusion = concludeFrom(ending);
  if (ending.outcome === 'cancelled') return { ...conclusion, outcome: signalled ? 'cancelled' : 'released' };
  if (conclusion.disposition === 'cancelled') return { ...conclusion, outcome: 'cancelled' };
  const mayRetry = conclusion.disposition === 'retry-eligible' || isSpent(budget);
  return charged({ ...conclusion, disposition: mayRetry ? 'retry-eligible' : 'escalated' }, budget);
}

export function judgeProgress(seen: Progress, incident: Incident, budget: Budget): Judgement {
  const cause: Cause = seen.replaced
    ? { code: 'worker-replaced', reason: 'the successor was relaunched or ended from outside' }
    : policyOf(incident).judge(incident, seen);
  return charged(concludeFrom(cause), budget);
}

function charged(conclusion: Conclusion, budget: Budget): Judgement {
  if (conclusion.disposition !== 'retry-eligible' || !isSpent(budget))
    return { ...conclusion, outcome: TRAITS[conclusion.disposition].outcome };
  const reason = `${conclusion.detail}; both automatic relaunches are spent`;
  return charged(concludeFrom({ code: 'budget-exhausted', reason }), budget);
}

/** Only in a FirstMate checkout does a relaunch need a note. */
export function relaunchCommand(id: string, standalone: boolean): string {
  return `fm-control ${id} relaunch${standalone ? '' : ' --note "<what the next worker should know>"'}`;
}

/** One line for a person or a supervising agent. */
export function nextAction({ host }: Context, task: Task, { disposition, reason }: Conclusion): string {
  const { id } = task;
  switch (disposition) {
    case 'none':
    case 'cancelled':
    case 'recovered':
      return 'nothing';
    case 'completed':
      return `review and deliver the work in ${task.worktree}`;
    case 'verifying':
      return `wait, or follow it: fm-control ${id} recover --wait`;
    case 'settled':
      return `check what the worker has done: ${attachCommand(task)}`;
    case 'deferred':
    case 'retry-eligible':
      return `the watcher tries again; to try now: fm-control ${id} recover`;
    case 'escalated':
      if (rowOf(reason).ask === 'answer') return `answer the dialog: ${attachCommand(task)}`;
      return rowOf(reason).ask === 'remove'
        ? `remove the obstacle, then: fm-control ${id} recover`
        : `look at the worker (${attachCommand(task)}), then: ${relaunchCommand(id, host.upkeep === undefined)}`;
  }
}
