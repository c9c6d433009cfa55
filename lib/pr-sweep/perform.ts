import { type Workplace, withWorkplace } from '../branch/workplace.ts';
import { RecordRefusal } from '../custody/record.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { readWorktree } from '../system/git-status.ts';
import { oneLine, sha256, shellCommand, shellWord } from '../system/text.ts';
import { tellSupervisor } from '../task/wake-queue.ts';
import { needsCheckList } from './import.ts';
import { budgetsOf } from './invocation.ts';
import type { SweepRecord } from './record.schema.ts';
import { findOpenAttempt, guardOf, listOwedReplies, nameItems } from './record.ts';
import { ABANDON, COMMIT, type NextStep, REFRESH, ROUTE, SweepRefusal } from './refusal.ts';
import type { SweepReport } from './report.schema.ts';
import {
  findSweep,
  type Sweep,
  type SweepCommand,
  type SweepPlace,
  sweepFiles,
  type VerbResult,
} from './sweep.ts';

// What surrounds each command: the lock, the guard, and a report of where the sweep stands, even on failure.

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
  if (told.includes(stop)) return;
  const text = `pr-sweep ${id} stopped (${code}): ${oneLine(message)}`;
  await tellSupervisor(owner.context, `pr-sweep:${id}:${code}`, text);
  files.announced.write({ version: 1, stops: [...told, stop].slice(-REMEMBERED_STOPS) });
}

// Where a sweep stands, and the command that moves it on.

const CHECK = '--check <command>';
const FINISHING = ['commit', 'validate', 'publish', 'refresh', 'resolve', 'finalize'];
const UNGUARDED = ['begin', 'route', 'start', 'resume', 'abandon'];

/** Only the caller of the current run is told the guard: a worker that has been replaced must not learn it. */
async function buildReport(
  place: SweepPlace,
  outcome: VerbResult | Refusal,
  runId: string | undefined,
  { where, usesShortcuts }: Pick<SweepCommand, 'where' | 'usesShortcuts'>,
): Promise<SweepReport> {
  const isDamaged = outcome instanceof Refusal && outcome.code === 'record-damaged';
  const record = isDamaged ? undefined : place.files.record.readIfSound();
  const invocation = place.files.invocation.readIfSound();
  const guard = record && record.runId === runId ? guardOf(record) : null;
  const hasChecks = Boolean(invocation?.frozenChecks);
  let step = chosenStep(outcome);
  if (step === undefined)
    step = record && guard ? await nextStep(place, record, hasChecks).catch(() => ROUTE) : ROUTE;
  if (step && usesShortcuts) step = shortcutFor(step, hasChecks);
  return {
    message: outcome instanceof Refusal ? '' : outcome.message,
    phase: record?.phase ?? null,
    guard,
    pullRequestUrl: record?.authority.url ?? null,
    originalHead: record?.original.head ?? null,
    publicationHead: record?.publicationHead ?? null,
    feedback: record ? nameItems(record.feedback.snapshot) : [],
    plan: record?.ledger ? { ledger: record.ledger, ownedPaths: record.ownedPaths } : null,
    pendingScope: record?.pendingScope ?? null,
    validation: record?.validation ?? null,
    attempts: record?.attempts ?? null,
    budgets: invocation ? budgetsOf(invocation) : null,
    next: step && commandFor(step, guard, where),
    nextWhen: step?.when ?? null,
    ...(outcome instanceof Refusal ? { error: describe(outcome) } : outcome.extra),
  };
}

/** Undefined leaves the choice to the state of the sweep. */
function chosenStep(outcome: VerbResult | Refusal): NextStep | null | undefined {
  if (!(outcome instanceof Refusal)) return outcome.next;
  if (outcome instanceof SweepRefusal && outcome.details.next) return outcome.details.next;
  if (outcome.code === 'record-damaged') return ABANDON;
  return outcome.kind === 'person' ? { verb: 'route', when: 'once a person has dealt with this' } : undefined;
}

function shortcutFor(step: NextStep, hasChecks: boolean): NextStep {
  if (step.verb === 'route') return { ...step, verb: 'begin' };
  if (step.verb === 'commit' && !hasChecks) return { ...step, verb: 'finish', args: `${step.args} ${CHECK}` };
  return FINISHING.includes(step.verb) ? { ...step, verb: 'finish' } : step;
}

function commandFor({ verb, args }: NextStep, guard: string | null, where: readonly string[]): string {
  const needsGuard = guard !== null && !UNGUARDED.includes(verb);
  const command = shellCommand(['fm-pr-sweep', verb, ...where, ...(needsGuard ? ['--guard', guard] : [])]);
  return args ? `${command} ${args}` : command;
}

function describe(refusal: Refusal): SweepReport['error'] {
  const { code, message } = refusal;
  if (refusal instanceof RecordRefusal) return { code, message, path: refusal.path };
  const { path = null, output } = refusal instanceof SweepRefusal ? refusal.details : {};
  return { code, message, path, ...(output && { output }) };
}

async function nextStep(place: Workplace, record: SweepRecord, hasChecks: boolean): Promise<NextStep> {
  if (findOpenAttempt(record) !== undefined) return ROUTE;
  switch (record.phase) {
    case 'triage':
    case 'refresh-pending':
      return { verb: 'show' };
    case 'recorded':
      return record.pendingScope ? adoption(record.pendingScope) : towardsPush(place, record, hasChecks);
    case 'published':
      return REFRESH;
    case 'refreshed':
    case 'resolving':
    case 'resolved':
      if (record.phase === 'resolving' || listOwedReplies(record).length > 0) return { verb: 'resolve' };
      return needsCheckList(record) ? { verb: 'finalize', args: CHECK } : { verb: 'finalize' };
  }
}

function adoption({ head, exactOutsidePaths }: NonNullable<SweepRecord['pendingScope']>): NextStep {
  const paths = exactOutsidePaths.map(
    (path) => `--path${path.startsWith('-') ? '=' : ' '}${shellWord(path)}`,
  );
  const when = 'only if all of that work is intended';
  return { verb: 'adopt', args: `--head ${head} ${paths.join(' ')}`, when };
}

async function towardsPush(place: Workplace, record: SweepRecord, hasChecks: boolean): Promise<NextStep> {
  const { head, changes } = await readWorktree(place, place.repository);
  if (changes.length > 0) return COMMIT;
  if (head === record.original.head)
    return record.ledger?.some(({ disposition, commit }) => disposition === 'addressed' && !commit)
      ? { ...COMMIT, when: 'once the fixes are made' }
      : { verb: 'publish' };
  if (head === record.validation?.head) return { verb: 'publish' };
  return hasChecks ? { verb: 'validate' } : { verb: 'validate', args: CHECK };
}
