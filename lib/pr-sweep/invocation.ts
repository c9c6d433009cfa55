// One go-ahead and its limits. It outlives each sweep, so that a loop of sweeps comes to an end.
import type { Budget } from '../custody/budget.ts';
import { Journal } from '../custody/record.ts';
import { Refusal } from '../system/errors.ts';
import type { GitConfig } from '../system/git.ts';
import { randomToken } from '../system/system.ts';
import type { Sighting } from './authority.ts';
import { type Desk, Detour, ROUTE } from './desk.ts';
import type { Invocation } from './invocation.schema.ts';

export interface GoAhead {
  readonly isNew: boolean;
  readonly safeRepeat: boolean;
}

/** Continues this pull request's invocation, unless it has none or a new one is asked for. */
export function enterInvocation(
  desk: Desk,
  seen: Sighting,
  { isNew, safeRepeat }: GoAhead,
): Journal<Invocation> {
  const earlier = Journal.resume(desk.files.invocation);
  if (earlier?.state.pullRequestId === seen.authority.id && !isNew) return earlier;
  const unknownRuns = earlier?.state.executed.filter(({ outcome }) => outcome === 'unknown') ?? [];
  return Journal.begin(desk.files.invocation, {
    version: 1,
    id: randomToken(desk, 12),
    pullRequestId: seen.authority.id,
    limits: readLimits(seen.config),
    safeRepeat,
    ticket: null,
    openingHead: seen.authority.target.remoteOid,
    publishedHeads: [],
    frozenChecks: null,
    executed: unknownRuns.map((run) => ({ ...run, inherited: true })),
    completed: [],
  });
}

export function currentInvocation({ files }: Desk): Journal<Invocation> {
  const invocation = Journal.resume(files.invocation);
  if (invocation) return invocation;
  throw new Detour('no-invocation', 'nothing has been routed in this worktree yet', 'refused', ROUTE);
}

export function budgetsOf({
  limits,
  publishedHeads,
  executed,
}: Invocation): Record<'publications' | 'repairs', Budget> {
  const failures = executed.filter(({ outcome, inherited }) => outcome !== 'passed' && !inherited);
  return {
    publications: { used: publishedHeads.length, limit: limits.maxPublicationCycles },
    repairs: { used: failures.length, limit: limits.maxRepairAttempts },
  };
}

/** Each head that the branch is seen to move to costs one publication, whoever pushed it. */
export function countPublication(invocation: Journal<Invocation>, head: string): void {
  const { openingHead, publishedHeads } = invocation.state;
  if (head !== openingHead && !publishedHeads.includes(head))
    invocation.store({ publishedHeads: [...publishedHeads, head] });
}

function readLimits(config: GitConfig): Invocation['limits'] {
  const read = (name: string, fallback: number, pattern: RegExp, rule: string): number => {
    const values = config.get(`fm-pr-sweep.${name.toLowerCase()}`) ?? [`${fallback}`];
    const text = values.at(-1)?.trim() ?? '';
    if (pattern.test(text)) return Number(text);
    const reason = `the Git setting fm-pr-sweep.${name} is ${JSON.stringify(text)}; set it to ${rule}`;
    throw new Refusal('bad-config', reason, 'usage');
  };
  const count = [/^[1-9]\d{0,3}$/, 'a whole number from 1 to 9999'] as const;
  const minutes = [/^(?=.*[1-9])\d{1,4}(\.\d+)?$/, 'a number above 0 and below 10000'] as const;
  return {
    maxPublicationCycles: read('maxPublicationCycles', 3, ...count),
    maxRepairAttempts: read('maxRepairAttempts', 3, ...count),
    checkTimeoutMinutes: read('checkTimeoutMinutes', 10, ...minutes),
  };
}
