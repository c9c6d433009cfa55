// The command that moves a sweep on from where it is.

import type { Workplace } from '../branch/workplace.ts';
import { readWorktree } from '../system/git-status.ts';
import { shellWord } from '../system/text.ts';
import { REFRESH, ROUTE, type Step } from './desk.ts';
import type { Invocation } from './invocation.schema.ts';
import { listDebts } from './projection.ts';
import type { SweepRecord } from './record.schema.ts';
import { findOpenAttempt } from './record.ts';

// A placeholder is written <so>, which a shell rejects if it is pasted unfilled.
export const RECORD_PLAN: Step = { run: 'record --plan <file>', when: 'with a decision for every item' };
const COMMIT = 'commit -m <message>';

export async function nextStep(
  place: Workplace,
  record: SweepRecord,
  invocation: Invocation | undefined,
): Promise<Step> {
  if (findOpenAttempt(record) !== undefined) return ROUTE;
  switch (record.phase) {
    case 'triage':
    case 'refresh-pending':
      return { run: 'show' };
    case 'recorded':
      return record.pendingScope
        ? adoption(record.pendingScope)
        : towardsPublication(place, record, invocation);
    case 'published':
      return REFRESH;
    case 'refreshed':
    case 'resolving':
    case 'resolved':
      if (record.phase === 'resolving' || listDebts(record).length > 0) return { run: 'resolve' };
      return { run: owesCheckList(record) ? 'finalize --check <command>' : 'finalize' };
  }
}

function adoption({ head, exactOutsidePaths }: NonNullable<SweepRecord['pendingScope']>): Step {
  const paths = exactOutsidePaths.map(
    (path) => `--path${path.startsWith('-') ? '=' : ' '}${shellWord(path)}`,
  );
  return { run: `adopt --head ${head} ${paths.join(' ')}`, when: 'only if all of that work is intended' };
}

async function towardsPublication(
  place: Workplace,
  record: SweepRecord,
  invocation: Invocation | undefined,
): Promise<Step> {
  const { head, changes } = await readWorktree(place, place.repository);
  if (changes.length > 0) return { run: COMMIT };
  if (head === record.original.head)
    return record.ownedPaths.length > 0
      ? { run: COMMIT, when: 'once the fixes are made' }
      : { run: 'publish' };
  if (head === record.validation?.head) return { run: 'publish' };
  return { run: invocation?.frozenChecks ? 'validate' : 'validate --check <command>' };
}

function owesCheckList({ version, attempts: { finalize } }: SweepRecord): boolean {
  return version < 3 && finalize.state === 'none' && finalize.checks.length === 0;
}
