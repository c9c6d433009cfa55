// The ways in which a sweep says no, and the steps that lead on from there.
import { Refusal } from '../system/errors.ts';
import type { RefusalKind } from '../system/reasons.ts';

/** The sweep's own. Git, GitHub, locks, records and settings add theirs. */
export type SweepCode =
  | 'already-imported'
  | 'attempt-open'
  | 'authority-changed'
  | 'bad-checks'
  | 'bad-import'
  | 'bad-option'
  | 'bad-plan'
  | 'bad-pull-request-url'
  | 'bad-ticket'
  | 'base-moved'
  | 'check-failed'
  | 'check-unknown'
  | 'checks-frozen'
  | 'checks-saved'
  | 'commit-differs'
  | 'commit-failed'
  | 'feedback-changed'
  | 'feedback-inconsistent'
  | 'feedback-too-large'
  | 'git-locked'
  | 'head-lags'
  | 'head-moved'
  | 'history-diverged'
  | 'many-pull-requests'
  | 'no-destination'
  | 'no-invocation'
  | 'no-pending-scope'
  | 'no-progress'
  | 'no-pull-request'
  | 'no-sweep'
  | 'not-eligible'
  | 'not-validated'
  | 'nothing-to-commit'
  | 'publications-spent'
  | 'push-failed'
  | 'push-unknown'
  | 'remote-moved'
  | 'remote-unreadable'
  | 'repairs-spent'
  | 'replies-too-large'
  | 'reply-unknown'
  | 'scope-changed'
  | 'scope-mismatch'
  | 'scope-pending'
  | 'stale-guard'
  | 'sweep-open'
  | 'threads-owed'
  | 'unknown-item'
  | 'unowned-changes'
  | 'unowned-commits'
  | 'worktree-unclean'
  | 'write-unknown'
  | 'wrong-phase'
  | 'wrong-pull-request';

/** An `fm-pr-sweep` command, less the guard and the worktree. */
export interface NextStep {
  readonly verb: string;
  /** Shell text. A placeholder is written <so>, which a shell rejects if it is pasted unfilled. */
  readonly args?: string;
  /** What has to be true first, such as `once the fixes are made`. */
  readonly when?: string;
}

export const ROUTE: NextStep = { verb: 'route' };
export const REFRESH: NextStep = { verb: 'refresh' };
export const COMMIT: NextStep = { verb: 'commit', args: '-m <message>' };
export const NEW_INVOCATION: NextStep = {
  verb: 'route',
  args: '--new',
  when: 'only if a person gives a new go-ahead',
};

interface Details {
  readonly kind?: RefusalKind;
  /** In place of the sweep's usual next step. */
  readonly next?: NextStep;
  /** What a program printed. */
  readonly output?: string;
  /** The record for a person to look at. */
  readonly path?: string;
}

export class SweepRefusal extends Refusal {
  constructor(
    override readonly code: SweepCode,
    message: string,
    readonly details: Details = {},
  ) {
    super(code, message, details.kind);
  }
}
