// When successors fail to start one after another, the cause is common to the crew, and attempts would be wasted on it.
import { join } from 'node:path';
import { no, type Probe, yes } from '../../custody/probe.ts';
import { RecordFile } from '../../custody/record.ts';
import type { Context } from '../../task/home.ts';
import { type FailedStarts, failedStartsSchema, type Transaction } from './transaction.schema.ts';

const MAX_IN_A_ROW = 3;
// Failures that lie further apart have nothing to do with each other.
const TOGETHER_MS = 600_000;
const FAILED_STARTS = ['successor-died', 'launch-failed', 'brief-undelivered'];

export function probeCrewStarts(context: Context): Probe {
  const failures = failedStartsFile(context).readIfSound()?.failures ?? [];
  if (failures.length < MAX_IN_A_ROW) return yes('other successors start');
  return no(
    'crew-failing',
    `${MAX_IN_A_ROW} successors in a row failed to start, so no more are tried; of ${failures[0]?.task}: ${failures[0]?.reason}`,
  );
}

/** True for one task only, each time that it asks, until the stop is lifted. */
export function isFirstToTell(context: Context, task: string): boolean {
  context.disk.symlink(task, tellerPath(context));
  return context.disk.readLink(tellerPath(context)) === task;
}

/** Any relaunch that works lifts the stop. Repeating this after a crash adds nothing. */
export async function noteStart(
  context: Context,
  task: string,
  { tx, grounds, ending }: Transaction,
): Promise<void> {
  const file = failedStartsFile(context);
  if (ending === null && context.disk.stat(file.path))
    for (const path of [tellerPath(context), file.path]) context.disk.remove(path);
  if (ending === null || grounds === null || !FAILED_STARTS.includes(ending.code)) return;
  await context.locks.with({ rank: 'housekeeping', path: `${file.path}.lock`, waitMs: 5000 }, () => {
    const earlier = file.readIfSound()?.failures ?? [];
    if (earlier.length >= MAX_IN_A_ROW || earlier.some((failure) => failure.tx === tx)) return;
    const recent = earlier.filter(({ at }) => context.clock.since(at) < TOGETHER_MS);
    file.write({
      version: 1,
      failures: [...recent, { task, tx, reason: ending.reason, at: context.clock.mark() }],
    });
  });
}

function tellerPath({ home }: Context): string {
  return join(home.state, '.failed-starts.told');
}

function failedStartsFile({ disk, home }: Context): RecordFile<FailedStarts> {
  return new RecordFile(disk, join(home.state, '.failed-starts.json'), failedStartsSchema);
}
