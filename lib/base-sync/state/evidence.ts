// What has been verified. A verdict counts only for the HEAD and the commands that it ran on.
import { isDeepStrictEqual } from 'node:util';
import type { Review, Run, Verdict } from '../run.schema.ts';

export type Evidence =
  | { readonly colour: 'green' | 'missing' }
  | { readonly colour: 'red'; readonly summary: string; readonly log: string | null };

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

export function judgeVerdict(run: Run, verdict: Verdict | null, commands: readonly string[]): Evidence {
  if (verdict?.head !== run.head || !isDeepStrictEqual(verdict.commands, commands))
    return { colour: 'missing' };
  const red = verdict.outcomes.find(({ code }) => code !== 0);
  if (red === undefined) return { colour: 'green' };
  const ending = red.code === null ? 'timed out' : `exited ${red.code}`;
  return { colour: 'red', summary: `\`${red.command}\` ${ending}`, log: red.log };
}

export function judgeReview(run: Run, command: string): Evidence {
  const reviewOf = (head: string): Review | undefined =>
    run.reviews.findLast((review) => review.head === head && (review.command ?? command) === command);
  const review = reviewOf(run.head);
  if (review === undefined)
    return { colour: earlierForms(run).map(reviewOf).find(Boolean)?.clean ? 'green' : 'missing' };
  if (review.clean) return { colour: 'green' };
  const isGrantedAgain = run.repair_grants.some(({ kind, seq }) => kind === 'review' && seq > review.seq);
  if (isGrantedAgain) return { colour: 'missing' };
  return { colour: 'red', summary: `\`${command}\` did not pass`, log: review.log };
}

/** The heads that became this one by rebases that changed no patch, nearest first. */
function earlierForms(run: Run): string[] {
  const forms = [run.head];
  for (const { head, validated_head, kept_patches } of run.base_sync_recovery.operations.toReversed())
    if (kept_patches && validated_head === forms.at(-1)) forms.push(head);
  return forms.slice(1);
}
