// What every verb works with, and what it gives back.
import type { Workplace } from '../branch/workplace.ts';
import type { Journal } from '../custody/record.ts';
import type { RunOptions } from '../system/programs.ts';
import type { SweepPhase, SweepRecord } from './record.schema.ts';
import { type NextStep, type SweepCode, SweepRefusal } from './refusal.ts';
import type { SweepReport } from './report.schema.ts';
import type { SweepFiles } from './store.ts';

/** A worktree and its sweep files, for the length of one command. */
export interface SweepPlace extends Workplace {
  readonly files: SweepFiles;
  /** For a program that must keep a task's custody alive if we are killed. */
  readonly onGroup: RunOptions['onGroup'];
  /** Tells the caller the guard of this run, even if the command goes on to fail. */
  admit(runId: string): void;
}

export interface Sweep extends SweepPlace {
  readonly journal: Journal<SweepRecord>;
}

/** What a verb has to say, beyond where the sweep stands. */
export interface VerbResult {
  readonly message: string;
  /** In place of the usual next step. Null when there is nothing more to do. */
  readonly next?: NextStep | null;
  readonly extra?: Partial<SweepReport>;
}

export function requirePhase({ phase }: SweepRecord, verb: string, ...phases: SweepPhase[]): void {
  if (phases.includes(phase)) return;
  const rule = `${verb} works in the phase ${phases.join(' or ')}, and this sweep is in ${phase}`;
  throw new SweepRefusal('wrong-phase', `${rule}; nothing was changed`);
}

/** The world differs from the record, and only a person can say why. */
export function cannotGoOn({ files }: SweepPlace, code: SweepCode, reason: string): SweepRefusal {
  const { path } = files.record;
  return new SweepRefusal(code, `${reason}; the sweep is kept as it was in ${path}`, {
    kind: 'person',
    path,
  });
}
