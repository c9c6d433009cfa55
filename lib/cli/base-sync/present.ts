import { describeRun, reportOn } from '../../base-sync/report.ts';
import type { Run } from '../../base-sync/run.schema.ts';
import { type SyncReport, syncReportSchema } from '../../base-sync/run.schema.ts';
import { currentStop } from '../../base-sync/state/run.ts';
import { readLatestRun } from '../../base-sync/store.ts';
import type { Workplace } from '../../branch/workplace.ts';
import { Refusal } from '../../system/errors.ts';
import { oneLine } from '../../system/text.ts';
import { diagnose, print, printJson } from '../output.ts';
import { EXIT_CODES } from '../verb.ts';

export function printRun(run: Run, json: boolean, extra: Partial<SyncReport> = {}): void {
  const report = { ...reportOn(run), ...extra };
  const facts = describeRun(run).map(([label, value]) => `${label.padEnd(7)}${oneLine(value)}`);
  if (json) printJson(syncReportSchema, report);
  else print([...facts, report.next_action].join('\n'));
}

/** Prints a run that a pass has just left, and gives the exit code for where it was left. */
export function printEnding(run: Run, json: boolean): number {
  const [stop, outage] = [currentStop(run), run.resource_block];
  if (outage) printRun(run, json, { error: { code: outage.cause, message: outage.detail } });
  else printRun(run, json, stop ? { error: { code: stop.kind, message: stop.detail } } : {});
  return outage ? EXIT_CODES.later : stop ? EXIT_CODES.person : 0;
}

/** With --json, a refusal comes with the state of the latest run, if there is one to show. */
export async function reportingRefusals(
  place: Workplace,
  json: boolean,
  work: () => Promise<number | undefined> | Promise<void>,
): Promise<number | undefined> {
  try {
    return (await work()) ?? undefined;
  } catch (error) {
    if (!json || !(error instanceof Refusal)) throw error;
    const run = readLatestRun(place);
    if (run === undefined) throw error;
    diagnose('error', error.message);
    printRun(run, json, { error: { code: error.code, message: error.message } });
    return EXIT_CODES[error.kind];
  }
}
