// What has been verified, and what is left for repairs. A verdict counts only for the HEAD and the commands that
// it ran on. The budgets of the fixer and the reviewer last for the whole run, and only a grant widens one.
import { isDeepStrictEqual } from 'node:util';
import type { Budget } from '../../custody/budget.ts';
import type {
  CheckName,
  CheckVerdict,
  Operation,
  PickedCommit,
  RepairGrant,
  ReviewVerdict,
  Round,
  Run,
} from '../run.schema.ts';
import { clearStop, currentStop, identityOf, lastOf, operationOf } from './run.ts';

export type CheckState =
  | { readonly colour: 'green' | 'missing' }
  | {
      readonly colour: 'red';
      readonly command: string;
      readonly summary: string;
      readonly log: string | null;
    };

export function moveHead(run: Run, head: string): void {
  if (run.head === head) return;
  run.head = head;
  archiveVerdicts(run, 'e2e', 'gate');
}

export function archiveVerdicts(run: Run, ...checks: ('gate' | 'e2e')[]): void {
  for (const check of checks) {
    const verdict = run[check];
    if (verdict) run.verification_history.push({ check, ...verdict });
    run[check] = null;
  }
}

export function judgeCheck(run: Run, name: CheckName, commands: readonly string[]): CheckState {
  if (commands.length === 0) return { colour: 'green' };
  return name === 'review' ? judgeReview(run, lastOf(commands)) : judgeVerdict(run, run[name], commands);
}

function judgeVerdict(run: Run, verdict: CheckVerdict | null, commands: readonly string[]): CheckState {
  if (verdict?.head !== run.head || !isDeepStrictEqual(verdict.commands, commands))
    return { colour: 'missing' };
  const red = verdict.outcomes.find(({ code }) => code !== 0);
  if (red === undefined) return { colour: 'green' };
  const ending = red.code === null ? 'timed out' : `exited ${red.code}`;
  return { colour: 'red', command: red.command, summary: `\`${red.command}\` ${ending}`, log: red.log };
}

function judgeReview(run: Run, command: string): CheckState {
  const reviewOf = (head: string): ReviewVerdict | undefined =>
    run.reviews.findLast((review) => review.head === head && (review.command ?? command) === command);
  const review = reviewOf(run.head);
  if (review === undefined)
    return { colour: earlierForms(run).map(reviewOf).find(Boolean)?.clean ? 'green' : 'missing' };
  if (review.clean) return { colour: 'green' };
  const isGrantedAgain = run.repair_grants.some(({ kind, seq }) => kind === 'review' && seq > review.seq);
  if (isGrantedAgain) return { colour: 'missing' };
  return { colour: 'red', command, summary: `\`${command}\` did not pass`, log: review.log };
}

/** The heads that became this one by rebases that changed no patch, nearest first. */
function earlierForms(run: Run): string[] {
  const forms = [run.head];
  for (const { head, validated_head, kept_patches } of run.base_sync_recovery.operations.toReversed())
    if (kept_patches && validated_head === forms.at(-1)) forms.push(head);
  return forms.slice(1);
}

export function checkFixBudget(run: Run): Budget {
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

/** A commit keeps its spent rounds through a rebase. A round that names no commit counts for all. */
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

export function isSameCommit(one: PickedCommit, other: PickedCommit | undefined): boolean {
  return other !== undefined && identityOf(one) === identityOf(other);
}

/** The kind of grant that the current stop asks for, if any does. */
export function grantWanted(run: Run): RepairGrant['kind'] | undefined {
  const stop = currentStop(run);
  if (stop?.kind === 'conflict') return 'base-conflict';
  if (stop?.kind !== 'verification') return undefined;
  return stop.check?.name === 'review' ? 'review' : 'gate';
}

export function failedOperation(run: Run): Operation | undefined {
  const last = run.base_sync_recovery.operations.at(-1);
  return last?.failed ? last : undefined;
}

export function applyGrant(run: Run, grant: RepairGrant): void {
  run.repair_grants.push(grant);
  clearStop(run, 'conflict', 'verification');
  if (grant.kind === 'base-conflict')
    Object.assign(failedOperation(run) ?? {}, { finished: false, failed: false });
  if (grant.kind !== 'gate') return;
  for (const check of ['e2e', 'gate'] as const)
    if (judgeCheck(run, check, run[check]?.commands ?? []).colour === 'red') archiveVerdicts(run, check);
}

/** A round that a known outage cut short is given back. One that ended any other way is spent. */
function isCounted({ outage }: Round): boolean {
  return outage === null || outage === 'unrecorded';
}

function granted(run: Run, kind: RepairGrant['kind']): number {
  return run.repair_grants.reduce((sum, grant) => sum + (grant.kind === kind ? grant.rounds : 0), 0);
}
