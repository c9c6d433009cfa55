// What surrounds each command: the lock, the guard, and a report of where the sweep stands, even on failure.
import { type Workplace, withWorkplace } from '../branch/workplace.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { oneLine, sha256 } from '../system/text.ts';
import { tellSupervisor } from '../task/outbox.ts';
import { guardOf } from './record.ts';
import { ROUTE, SweepRefusal } from './refusal.ts';
import type { SweepReport } from './report.schema.ts';
import { buildReport } from './report.ts';
import {
  findSweep,
  type Sweep,
  type SweepCommand,
  type SweepPlace,
  sweepFiles,
  type VerbResult,
} from './sweep.ts';

export interface SweepAnswer {
  readonly report: SweepReport;
  readonly refusal: Refusal | undefined;
}

const LOCK_WAIT_MS = 2000;
const REMEMBERED_STOPS = 100;

export async function perform(workplace: Workplace, command: SweepCommand): Promise<SweepAnswer> {
  const { verb, isReadOnly, run } = command;
  let runId: string | undefined;
  const admit = (id: string): void => {
    runId = id;
  };
  const files = sweepFiles(workplace.disk, workplace.repository);
  const place: SweepPlace = { ...workplace, files, onGroup: undefined, admit };
  const locked = (): Promise<VerbResult> =>
    withWorkplace(place, { purpose: `fm-pr-sweep ${verb}`, waitMs: LOCK_WAIT_MS }, async (track) =>
      // A group of its own takes a program off the terminal, where a person may have to unlock a key.
      run({ ...place, onGroup: place.owner && track }),
    );
  let outcome: VerbResult | Refusal;
  try {
    outcome = await (isReadOnly ? run(place) : locked());
  } catch (error) {
    outcome = error instanceof Refusal ? error : new Refusal('fault', messageOf(error));
  }
  const refusal = outcome instanceof Refusal ? outcome : undefined;
  if (refusal?.kind === 'person' && !isReadOnly) await announceStop(place, refusal);
  return { report: await buildReport(place, outcome, runId, command), refusal };
}

/** The open sweep, for a caller that holds its current guard. */
export function enter(place: SweepPlace, guard: string): Sweep {
  const sweep = findSweep(place);
  if (sweep === undefined)
    throw new SweepRefusal('no-sweep', 'this worktree has no open sweep', { next: ROUTE });
  if (guard !== guardOf(sweep.journal.state)) {
    const reason =
      'the guard is not the latest that was printed; nothing was changed, resume to get a new one';
    throw new SweepRefusal('stale-guard', reason, { next: ROUTE });
  }
  place.admit(sweep.journal.state.runId);
  return sweep;
}

export function status(place: SweepPlace): VerbResult {
  return { message: findSweep(place) ? 'A sweep is open.' : 'No sweep is open.' };
}

/** Wakes a task's supervisor once for each distinct stop, however often the worker runs into it. */
async function announceStop({ owner, files }: SweepPlace, { code, message }: Refusal): Promise<void> {
  if (owner === undefined) return;
  const { id } = owner.task;
  const stop = sha256(JSON.stringify([id, files.invocation.readIfSound()?.id, code, message]));
  const told = files.announced.readIfSound()?.stops ?? [];
  const text = `pr-sweep ${id} stopped (${code}): ${oneLine(message)}`;
  await tellSupervisor(owner.context, {
    untold: told.includes(stop) ? [] : [{ key: `pr-sweep:${id}:${code}`, text }],
    markTold: () => files.announced.write({ version: 1, stops: [...told, stop].slice(-REMEMBERED_STOPS) }),
  });
}
