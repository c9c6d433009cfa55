// Base sync for a followed task. It runs as its own program, with its own locks, journal and budgets.

import { type SyncReport, syncReportSchema } from '../base-sync/run.schema.ts';
import { checkValue } from '../custody/schema.ts';
import { describeFailure, type Outcome } from '../system/programs.ts';
import { EXIT_CODES } from '../system/reasons.ts';
import { parseJson } from '../system/text.ts';
import { type SyncResult, syncResultSchema } from '../task/following.schema.ts';
import type { Context } from '../task/home.ts';
import { taskRecord } from '../task/paths.ts';
import type { Situation } from './decide.ts';

// Each of its own commands has a deadline, and it has few rounds.
const SYNC_TIMEOUT_MS = 12 * 3_600_000;
// The worker is in the middle of something.
const PASSING = ['unclean', 'head-moved', 'no-branch'];

export const syncResultFile = taskRecord(syncResultSchema, 'recovery', 'follow-sync.json');

export async function synchronize(context: Context, seen: Situation): Promise<SyncResult> {
  const { id, pull } = seen;
  const [program, ...own] = context.ownCommand('fm-base-sync');
  const args = [
    ...own,
    'run',
    `--task=${id}`,
    '--allow-unverified',
    '--json',
    ...(pull ? ['--pr', pull.url] : []),
  ];
  const outcome = await context.programs.run(program, args, { timeoutMs: SYNC_TIMEOUT_MS });
  const about = {
    version: 1,
    atMs: context.clock.now(),
    head: seen.head,
    tip: seen.base?.tip ?? '',
  } as const;
  return { ...about, paths: [], command: '', log: null, ...readEnding(outcome, seen.head) };
}

function readEnding(
  outcome: Outcome,
  before: string,
): Pick<SyncResult, 'ending' | 'why'> & Partial<SyncResult> {
  const printed = parseJson(outcome.stdout);
  const error: SyncReport['error'] = printed?.error;
  const report = checkValue(syncReportSchema, printed).value;
  const why = error?.message ?? report?.summary ?? describeFailure('fm-base-sync', outcome);
  if (report && outcome.exitCode === 0) {
    const isUnpushed = report.head !== before && !report.pushed;
    return { ending: isUnpushed ? 'unpushed' : 'done', why, head: report.head };
  }
  // With a refusal comes the report of an earlier run.
  if (report?.stop && report.stop.kind === error?.code) {
    const { head, conflict, failed_check: check } = report;
    if (conflict) return { ending: 'conflict', why, head, ...conflict };
    if (check) return { ending: 'red', why, head, command: check.command, log: check.log };
    return { ending: 'stopped', why, head };
  }
  const mayPass =
    [EXIT_CODES.later, undefined].includes(outcome.exitCode) || PASSING.includes(error?.code ?? '');
  return { ending: mayPass ? 'later' : 'stopped', why };
}
