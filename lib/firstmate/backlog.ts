import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import { describeFailure } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { durationSetting } from '../task/settings.ts';
import { callLibrary, siblingPath } from './scripts.ts';

const LIBRARY = 'fm-backlog-transition-lib.sh';

const READ_ROW = `fm_backlog_transition_applies "$FM_CONFIG_OVERRIDE" "$FM_DATA_OVERRIDE" "$2"
case $? in
  0) ;;
  1) echo exempt; exit 0 ;;
  *) echo "$FM_BACKLOG_TRANSITION_ERROR" >&2; exit 1 ;;
esac
fm_backlog_row_probe "$FM_DATA_OVERRIDE" "$1" || { echo "\${FM_BACKLOG_ROW_ERROR:-it has no such row}" >&2; exit 1; }
echo "$FM_BACKLOG_ROW_STATE"`;

const START_ROW = `fm_backlog_start "$FM_DATA_OVERRIDE" "$1" || fm_backlog_start "$FM_DATA_OVERRIDE" "$1" ||
  { echo "$FM_BACKLOG_TRANSITION_ERROR" >&2; exit 1; }`;

/** Refuses a task that the backlog does not let start. Returns what moves its row, if that has yet to be done. */
export async function requireDispatchable(
  context: Context,
  id: string,
  kind: string,
): Promise<() => Promise<void>> {
  requireNoOpenTeardown(context, id);
  const answer = siblingPath(context, LIBRARY) ? await askBacklog(context, READ_ROW, [id, kind]) : 'exempt';
  const [state, held = 'unknown', blocked = 'unknown'] = answer.trim().split(' ');
  const isFree = (state === 'queued' || state === 'in_flight') && held === 'no' && blocked === 'no';
  if (state === 'exempt' || isFree)
    return async () => {
      if (state === 'queued') await askBacklog(context, START_ROW, [id]);
    };
  const row = `state ${state}, held ${held}, blocked ${blocked}`;
  throw new Refusal(
    'backlog-refused',
    `the backlog row of ${id} cannot be started (${row}); clear that first`,
  );
}

export function requireNoOpenTeardown({ disk, home }: Context, id: string): void {
  const path = join(home.state, `${id}.backlog-close`);
  if (disk.stat(path))
    throw new Refusal(
      'teardown-open',
      `${path} shows an unfinished teardown; bin/fm-bootstrap.sh finishes it`,
    );
}

async function askBacklog(context: Context, script: string, args: string[]): Promise<string> {
  const timeoutMs = 3 * durationSetting(context.env, 'FM_TASKS_AXI_TIMEOUT', 30);
  const libraries = ['fm-tasks-axi-lib.sh', LIBRARY];
  const outcome = await callLibrary(context, { libraries, script, args, timeoutMs });
  if (outcome.exitCode === 0) return outcome.stdout;
  throw new Refusal('backlog-failed', `task ${args[0]}: ${describeFailure('the backlog', outcome)}`);
}
