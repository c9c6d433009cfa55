import { isDeepStrictEqual } from 'node:util';
import { Journal } from '../custody/record.ts';
import { type Clock, timestamp } from '../system/clock.ts';
import { noticesFor } from './notices.ts';
import type { Run } from './run.schema.ts';
import { statusOf } from './state/run.ts';
import { raiseStop, type StopCause } from './state/stops.ts';
import { runFile, type Store } from './store.ts';

/** A run's journal. Each save is numbered, and carries the notices that it gives rise to. */
export class Ledger {
  private constructor(
    private readonly journal: Journal<Run>,
    private readonly clock: Clock,
  ) {}

  static begin(place: Store & { readonly clock: Clock }, run: Run): Ledger {
    return new Ledger(Journal.begin(runFile(place, run.id), run), place.clock);
  }

  static resume(place: Store & { readonly clock: Clock }, id: string): Ledger {
    const journal = Journal.resume(runFile(place, id));
    if (journal === undefined) throw new Error(`the record of run ${id} has gone`);
    return new Ledger(journal, place.clock);
  }

  get run(): Run {
    return this.journal.state;
  }

  /** Edits a copy and stores it in one durable save. An edit that changes nothing saves nothing. */
  save(edit: (run: Run, at: string) => void): void {
    const next = structuredClone(this.run);
    next.seq++;
    edit(next, timestamp(this.clock));
    if (isDeepStrictEqual({ ...next, seq: this.run.seq }, this.run)) return;
    next.status = statusOf(next);
    next.outbox.push(...noticesFor(this.run, next));
    this.journal.store(next);
  }

  stop(cause: StopCause): void {
    this.save((run, at) => raiseStop(run, cause, at));
  }
}
