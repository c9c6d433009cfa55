import { Refusal } from '../system/errors.ts';
import { shellCommand } from '../system/text.ts';
import { type Desk, Detour, ROUTE, ROUTE_AFTER_PERSON, type Step } from './desk.ts';
import { budgetsOf } from './invocation.ts';
import { nameItems } from './items.ts';
import { nextStep } from './next.ts';
import type { Result } from './perform.ts';
import { guardOf } from './record.ts';
import type { Report } from './report.schema.ts';

/** Only the caller of the current run is told the guard: a worker that has been replaced must not learn it. */
export async function buildReport(
  desk: Desk,
  outcome: Result | Refusal,
  runId: string | undefined,
  where: readonly string[],
): Promise<Report> {
  const isDamaged = outcome instanceof Refusal && outcome.code === 'record-damaged';
  const record = isDamaged ? undefined : desk.files.record.readIfSound();
  const invocation = desk.files.invocation.readIfSound();
  const guard = record && record.runId === runId ? guardOf(record) : null;
  let step = chosenStep(outcome);
  if (step === undefined)
    step = record && guard ? await nextStep(desk, record, invocation).catch(() => ROUTE) : ROUTE;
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
    ...(outcome instanceof Refusal ? { error: describe(desk, outcome) } : outcome.extra),
  };
}

/** Undefined leaves the choice to the state of the sweep. */
function chosenStep(outcome: Result | Refusal): Step | null | undefined {
  if (outcome instanceof Detour || !(outcome instanceof Refusal)) return outcome.next;
  return outcome.kind === 'person' ? ROUTE_AFTER_PERSON : undefined;
}

function commandFor({ run }: Step, guard: string | null, where: readonly string[]): string {
  const [verb = '', ...rest] = run.split(' ');
  const needsGuard = guard !== null && !['route', 'start', 'resume'].includes(verb);
  return [
    shellCommand(['fm-pr-sweep', verb, ...where, ...(needsGuard ? ['--guard', guard] : [])]),
    ...rest,
  ].join(' ');
}

function describe({ files }: Desk, refusal: Refusal): Report['error'] {
  const { code, message } = refusal;
  const path = Object.values(files).find((file) => message.includes(file.path))?.path ?? null;
  return {
    code,
    message,
    path,
    ...(refusal instanceof Detour && refusal.output && { output: refusal.output }),
  };
}
