// The ways in which a sweep says no, and the steps that lead on from there.

import { Refusal } from '../system/errors.ts';
import type { Reason, RefusalKind } from '../system/reasons.ts';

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

export const ABANDON: NextStep = { verb: 'abandon', when: 'only if a person gives this sweep up' };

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
    code: Reason,
    message: string,
    readonly details: Details = {},
  ) {
    super(code, message, details.kind);
  }
}
