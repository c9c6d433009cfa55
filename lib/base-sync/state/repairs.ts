// The budgets of the fixer and the reviewer. They last for the whole run, and only a grant widens one.
import type { Budget } from '../../custody/budget.ts';
import type { Grant, Operation, Pick, Round, Run } from '../run.schema.ts';
import { archiveVerdicts, judgeVerdict } from './evidence.ts';
import { operationOf, standingStop } from './run.ts';
import { clearStop } from './stops.ts';

export const NEW_ROUND: Round = { finished: false, error: null, outage: null };

export function gateFixBudget(run: Run): Budget {
  return { used: run.gate_fixes.filter(isCounted).length, limit: run.limits.gate + granted(run, 'gate') };
}

export function reviewBudget(run: Run): Budget {
  return { used: run.reviews.length, limit: run.limits.review + granted(run, 'review') };
}

/** A fix is worth making only while a review is left to judge it. */
export function reviewFixBudget(run: Run): Budget {
  const { used, limit } = reviewBudget(run);
  return { used: Math.max(used, run.review_fixes.filter(isCounted).length), limit };
}

/** A commit keeps its spent rounds through a rebase. An imported round that names none counts for all. */
export function conflictBudget(run: Run, commit: string): Budget {
  const { id, picks } = operationOf(run);
  const pick = picks.find((each) => each.id === commit);
  const earlierForms = run.base_sync_recovery.operations
    .flatMap((operation) => (operation.id === id ? [] : operation.picks))
    .filter((each) => pick && isSameCommit(each, pick));
  const forms = new Set([null, commit, ...earlierForms.map((each) => each.id)]);
  return {
    used: run.rebase_fixes.filter((fix) => isCounted(fix) && forms.has(fix.stop)).length,
    limit: run.limits.conflict + granted(run, 'base-conflict'),
  };
}

/** What a rebase keeps of a commit, even one whose conflict was resolved. */
export function isSameCommit(one: Pick, other: Pick | undefined): boolean {
  return one.author === other?.author && one.date === other.date && one.subject === other.subject;
}

/** The kind of grant that the standing stop asks for, if any does. */
export function grantWanted(run: Run): Grant['kind'] | undefined {
  const stop = standingStop(run);
  if (stop?.kind === 'conflict') return 'base-conflict';
  if (stop?.kind !== 'verification') return undefined;
  return stop.check?.name === 'review' ? 'review' : 'gate';
}

export function failedOperation(run: Run): Operation | undefined {
  const last = run.base_sync_recovery.operations.at(-1);
  return last?.failed ? last : undefined;
}

export function applyGrant(run: Run, grant: Grant): void {
  run.repair_grants.push(grant);
  clearStop(run, 'conflict', 'verification');
  if (grant.kind === 'base-conflict')
    Object.assign(failedOperation(run) ?? {}, { finished: false, failed: false });
  if (grant.kind !== 'gate') return;
  for (const check of ['e2e', 'gate'] as const) {
    const verdict = run[check];
    if (verdict && judgeVerdict(run, verdict, verdict.commands).colour === 'red') archiveVerdicts(run, check);
  }
}

/** A round that a known outage cut short is given back. One that ended any other way is spent. */
function isCounted({ outage }: Round): boolean {
  return outage === null || outage === 'unrecorded';
}

function granted(run: Run, kind: Grant['kind']): number {
  return run.repair_grants.reduce((sum, grant) => sum + (grant.kind === kind ? grant.rounds : 0), 0);
}
