import type { Workplace } from '../branch/workplace.ts';
import { Journal } from '../custody/record.ts';
import { worktreeId } from '../custody/repository.ts';
import { Refusal, type RefusalKind } from '../system/errors.ts';
import type { RunOptions } from '../system/programs.ts';
import type { SweepFiles } from './files.ts';
import type { Phase, SweepRecord } from './record.schema.ts';
import { findFlaw } from './record.ts';

/** A worktree and its sweep files, for the length of one command. */
export interface Desk extends Workplace {
  readonly files: SweepFiles;
  /** For a program that must keep a task's custody alive if we are killed. */
  readonly onGroup: RunOptions['onGroup'];
  /** Tells the caller the guard of this run, even if the command goes on to fail. */
  admit(runId: string): void;
}

export interface Sweep extends Desk {
  readonly journal: Journal<SweepRecord>;
}

/** The arguments of an `fm-pr-sweep` command, as shell text, less the guard and the worktree. */
export interface Step {
  readonly run: string;
  /** What has to be true first, such as `once the fixes are made`. */
  readonly when?: string;
}

export const ROUTE: Step = { run: 'route' };
export const REFRESH: Step = { run: 'refresh' };
export const ROUTE_AFTER_PERSON: Step = { run: 'route', when: 'once a person has dealt with this' };
export const NEW_INVOCATION: Step = { run: 'route --new', when: 'only if a person gives a new go-ahead' };

/** A refusal whose way forward is not the sweep's usual next step. */
export class Detour extends Refusal {
  constructor(
    code: string,
    message: string,
    kind: RefusalKind,
    readonly next: Step | undefined,
    /** What a program printed. */
    readonly output?: string,
  ) {
    super(code, message, kind);
  }
}

/** Undefined if no sweep is open. A record that cannot be trusted is refused by name. */
export function openJournal({
  files,
  repository,
}: Pick<Desk, 'files' | 'repository'>): Journal<SweepRecord> | undefined {
  const journal = Journal.resume(files.record);
  const flaw = journal && findFlaw(journal.state, { id: worktreeId(repository), root: repository.topLevel });
  if (flaw === undefined) return journal;
  throw new Refusal(
    'record-damaged',
    `${files.record.path} is damaged and was left as it is: ${flaw}`,
    'person',
  );
}

/** The sweep cannot go on, and only a person can say why the world differs from its record. */
export function blocked({ files }: Desk, code: string, reason: string): Refusal {
  return new Refusal(code, `${reason}; the sweep is kept as it was in ${files.record.path}`, 'person');
}

export function requirePhase({ phase }: SweepRecord, verb: string, ...phases: Phase[]): void {
  if (phases.includes(phase)) return;
  const rule = `${verb} works in the phase ${phases.join(' or ')}, and this sweep is in ${phase}`;
  throw new Refusal('wrong-phase', `${rule}; nothing was changed`);
}
