// When each open decision was first asked. Only dnth's library knows, from the cursor that it keeps.
import { join } from 'node:path';
import { describeFailure } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { callLibrary } from './scripts.ts';

export interface TimedDecision {
  readonly id: string;
  readonly key: string;
  /** In epoch seconds. */
  readonly opened: number;
}

// A secondmate's channel to its parent is a status log too, but those questions are the parent's to answer.
const LIST = `now=$1 own=; shift
if [ -e "$FM_HOME/.fm-secondmate-home" ]; then own=$(fm_parent_channel_destination "$FM_HOME" "$FM_STATE_OVERRIDE") || exit; fi
for id; do
  [ "$FM_STATE_OVERRIDE/$id.status" != "$own" ] || continue
  open=$(status_open_decisions_incremental "$FM_STATE_OVERRIDE/$id.status" '' timed "$now") || exit
  while IFS= read -r row; do printf '%s\\t%s\\n' "$id" "$row"; done <<<"$open"
done`;

export async function readTimedDecisions(
  context: Context,
  ids: readonly string[],
  now: number,
): Promise<TimedDecision[]> {
  const lock = {
    rank: 'status-presentation',
    path: join(context.home.state, '.status-presentation-lock'),
    waitMs: 30_000,
  } as const;
  const libraries = ['fm-wake-lib.sh', 'fm-classify-lib.sh', 'fm-parent-channel-lib.sh'];
  const call = { libraries, script: LIST, args: [String(now), ...ids], timeoutMs: 60_000 };
  const outcome = await context.locks.with(lock, () => callLibrary(context, call));
  if (outcome.exitCode !== 0) throw new Error(describeFailure('fm-classify-lib.sh', outcome));
  const rows = [...outcome.stdout.matchAll(/^([^\t\n]+)\t([^\t\n]+)\t[^\t\n]*\t(\d+)/gm)];
  return rows.map(([, id = '', key = '', opened]) => ({ id, key, opened: Number(opened) }));
}
