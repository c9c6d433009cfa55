// What surrounds each command: the lock, the guard, and a report of where the sweep stands, even on failure.

import { type Workplace, withWorkplace } from '../branch/workplace.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { type Desk, Detour, openJournal, ROUTE, type Step, type Sweep } from './desk.ts';
import { sweepFiles } from './files.ts';
import { guardOf } from './record.ts';
import type { Report } from './report.schema.ts';
import { buildReport } from './report.ts';
import { announceStop } from './wake.ts';

/** What a command has to say, beyond where the sweep stands. */
export interface Result {
  readonly message: string;
  /** In place of the usual next step. Null when there is nothing more to do. */
  readonly next?: Step | null;
  readonly extra?: Partial<Report>;
}

export interface Command {
  readonly verb: string;
  /** The options with which the caller named the worktree, to be repeated in the next command. */
  readonly where: readonly string[];
  readonly isReadOnly: boolean;
  run(desk: Desk): Result | Promise<Result>;
}

export interface Answer {
  readonly report: Report;
  readonly refusal: Refusal | undefined;
}

const LOCK_WAIT_MS = 2000;

export async function perform(place: Workplace, { verb, where, isReadOnly, run }: Command): Promise<Answer> {
  let runId: string | undefined;
  const admit = (id: string): void => {
    runId = id;
  };
  const desk: Desk = { ...place, files: sweepFiles(place.disk, place.repository), onGroup: undefined, admit };
  const locked = (): Promise<Result> =>
    withWorkplace(place, { purpose: `fm-pr-sweep ${verb}`, waitMs: LOCK_WAIT_MS }, async (track) =>
      // A group of its own takes a program off the terminal, where a person may have to unlock a key.
      run({ ...desk, onGroup: place.owner && track }),
    );
  let outcome: Result | Refusal;
  try {
    outcome = await (isReadOnly ? run(desk) : locked());
  } catch (error) {
    outcome = error instanceof Refusal ? error : new Refusal('fault', messageOf(error), 'fault');
  }
  const refusal = outcome instanceof Refusal ? outcome : undefined;
  if (refusal?.kind === 'person' && !isReadOnly) await announceStop(desk, refusal);
  return { report: await buildReport(desk, outcome, runId, where), refusal };
}

/** The open sweep, for a caller that holds its current guard. */
export function enter(desk: Desk, guard: string): Sweep {
  const journal = openJournal(desk);
  if (journal === undefined)
    throw new Detour('no-sweep', 'this worktree has no open sweep', 'refused', ROUTE);
  if (guard !== guardOf(journal.state)) {
    const reason =
      'the guard is not the latest that was printed; nothing was changed, resume to get a new one';
    throw new Detour('stale-guard', reason, 'refused', ROUTE);
  }
  desk.admit(journal.state.runId);
  return { ...desk, journal };
}

export function status(desk: Desk): Result {
  return { message: openJournal(desk) ? 'A sweep is open.' : 'No sweep is open.' };
}
