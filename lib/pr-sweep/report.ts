// Where a sweep stands, and the command that moves it on.
import type { Workplace } from '../branch/workplace.ts';
import { RecordRefusal } from '../custody/record.ts';
import { Refusal } from '../system/errors.ts';
import { readWorktree } from '../system/git-status.ts';
import { shellCommand, shellWord } from '../system/text.ts';
import { needsCheckList } from './import.ts';
import { budgetsOf } from './invocation.ts';
import type { SweepRecord } from './record.schema.ts';
import { findOpenAttempt, guardOf, listOwedReplies, nameItems } from './record.ts';
import { ABANDON, COMMIT, type NextStep, REFRESH, ROUTE, SweepRefusal } from './refusal.ts';
import type { SweepReport } from './report.schema.ts';
import type { SweepCommand, SweepPlace, VerbResult } from './sweep.ts';

const CHECK = '--check <command>';
const FINISHING = ['commit', 'validate', 'publish', 'refresh', 'resolve', 'finalize'];
const UNGUARDED = ['begin', 'route', 'start', 'resume', 'abandon'];

/** Only the caller of the current run is told the guard: a worker that has been replaced must not learn it. */
export async function buildReport(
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
