import { hasCode, messageOf, Refusal } from '../system/errors.ts';
import type { OutageCause } from './run.schema.ts';

/** Something outside the branch failed. It is never a conflict or a red check, and the next pass retries. */
export class Outage extends Refusal {
  constructor(
    override readonly cause: OutageCause,
    detail: string,
  ) {
    super(cause, detail);
  }
}

/** A full disk can surface from any write. */
export function asOutage(error: unknown): Outage | undefined {
  if (error instanceof Outage) return error;
  return hasCode(error, 'ENOSPC', 'EDQUOT') ? new Outage('no_space', messageOf(error)) : undefined;
}
