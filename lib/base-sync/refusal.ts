// The ways in which base sync says no. A stop is no refusal: it is stored with the run, under its kind.
import { hasCode, messageOf, Refusal } from '../system/errors.ts';
import type { RefusalKind } from '../system/reasons.ts';
import type { OutageCause } from './run.schema.ts';

/** Its own. Git, GitHub, locks, records and settings add theirs. */
export type SyncCode =
  | OutageCause
  | 'bad-import'
  | 'bad-instruction'
  | 'branch-is-base'
  | 'driver-alive'
  | 'head-moved'
  | 'ignored-file'
  | 'import-refused'
  | 'merge-commits'
  | 'no-base'
  | 'no-branch'
  | 'no-run'
  | 'not-latest'
  | 'not-the-owner'
  | 'old-git'
  | 'other-branch'
  | 'other-head'
  | 'other-task'
  | 'request-reused'
  | 'run-unfinished'
  | 'submodule-moved'
  | 'unclean'
  | 'unrelated-history'
  | 'worker-busy'
  | 'wrong-state';

export class SyncRefusal extends Refusal {
  constructor(
    override readonly code: SyncCode,
    message: string,
    kind?: RefusalKind,
  ) {
    super(code, message, kind);
  }
}

/** Something outside the branch failed. It is never a conflict or a red check, and the next pass retries. */
export class Outage extends SyncRefusal {
  constructor(
    override readonly cause: OutageCause,
    detail: string,
  ) {
    super(cause, detail, 'later');
  }
}

/** A full disk can surface from any write. */
export function asOutage(error: unknown): Outage | undefined {
  if (error instanceof Outage) return error;
  return hasCode(error, 'ENOSPC', 'EDQUOT') ? new Outage('no_space', messageOf(error)) : undefined;
}
