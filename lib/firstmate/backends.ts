// Terminals and harnesses that only a checkout's bash can read: herdr, zellij, cmux, orca, and busy footers.

import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { targetOf } from '../task/task.ts';
import { callLibrary, requireFinished } from './scripts.ts';

export interface PaneReading {
  readonly screen: string;
  readonly busy: boolean;
}

export interface Transition {
  readonly window: string;
  readonly status: string;
  /** The backend's own text, to hand back to `commitTransition`. */
  readonly record: string;
}

const TIMEOUT_MS = 30_000;
const PER_PANE_MS = 2000;

// A record arrives on descriptor 3, where no backend's command can eat it.
const READ_PANES = `exec 3<&0 </dev/null
next() { IFS= read -r -d '' "$1" <&3; }
while next id && next backend && next window && next screen; do
  if [ "$backend" != tmux ]; then screen=$(fm_backend_capture "$backend" "$window" 40 "fm-$id") || continue; fi
  verdict=$(fm_busy_classify_meta "$FM_STATE_OVERRIDE/$id.meta" "$id" "$FM_STATE_OVERRIDE" "$screen")
  printf '%s\\0%s\\0%s\\0' "$id" "\${verdict%% *}" "$screen"
done`;

const AWAIT_TRANSITION = `record=$(fm_backend_wait_transition herdr "$@") || exit
printf '%s\\0%s\\0%s' "$(fm_transition_pane_id "$record")" "$(fm_transition_to_status "$record")" "$record"`;

/** One bash for all of them. `screens` has those of the tmux panes; a pane that cannot be read is left out. */
export async function readPanes(
  context: Context,
  tasks: readonly Task[],
  screens: ReadonlyMap<string, string>,
): Promise<Map<string, PaneReading>> {
  const readings = new Map<string, PaneReading>();
  if (tasks.length === 0) return readings;
  const fields = tasks.flatMap((task) => [task.id, task.backend, targetOf(task), screens.get(task.id) ?? '']);
  const outcome = await callLibrary(context, {
    libraries: ['fm-backend.sh', 'fm-busy-lib.sh'],
    script: READ_PANES,
    input: fields.map((field) => `${field}\0`).join(''),
    timeoutMs: TIMEOUT_MS + tasks.length * PER_PANE_MS,
  });
  // We have read the tmux panes ourselves, but nothing else would ever look at the others.
  const { stdout } = tasks.every(({ backend }) => backend === 'tmux')
    ? outcome
    : requireFinished('fm-backend.sh', outcome);
  for (const [, id = '', verdict, screen = ''] of stdout.matchAll(/([^\0]*)\0([^\0]*)\0([^\0]*)\0/gy))
    readings.set(id, { screen, busy: verdict === 'busy' });
  return readings;
}

/** True only if the backend says that the agent is dead or its terminal missing. */
export async function isAgentGone(context: Context, task: Task): Promise<boolean> {
  const stdout = await askBackend(context, 'fm_backend_agent_state "$@"', [task.backend, targetOf(task)]);
  return /^(dead|missing)\b/.test(stdout ?? '');
}

export async function canPushTransitions(context: Context, session: string): Promise<boolean> {
  return (await askBackend(context, 'fm_backend_events_capable herdr "$1"', [session])) !== undefined;
}

/** Waits for one of these herdr windows to ask for a person. */
export async function awaitTransition(
  context: Context,
  session: string,
  windows: readonly string[],
  waitMs: number,
): Promise<Transition | 'quiet' | 'failed'> {
  const { exitCode, stdout } = await callLibrary(context, {
    libraries: ['fm-backend.sh', 'fm-transition-lib.sh'],
    script: AWAIT_TRANSITION,
    args: [session, String(waitMs / 1000), context.home.state, ...windows],
    env: { FM_BACKEND_EVENTS_CAPABILITY_CONFIRMED: '1' },
    timeoutMs: waitMs + TIMEOUT_MS,
  });
  const [pane, status = '', record = ''] = stdout.split('\0');
  if (exitCode === 0 && pane) return { window: `${session}:${pane}`, status, record };
  return exitCode === 1 ? 'quiet' : 'failed';
}

/** Keeps the backend from reporting the same transition again. */
export async function commitTransition(
  context: Context,
  session: string,
  { record }: Transition,
): Promise<void> {
  await askBackend(context, 'fm_backend_commit_transition herdr "$@"', [context.home.state, session, record]);
}

async function askBackend(context: Context, script: string, args: string[]): Promise<string | undefined> {
  const libraries = ['fm-backend.sh', 'fm-transition-lib.sh'];
  const { exitCode, stdout } = await callLibrary(context, { libraries, script, args, timeoutMs: TIMEOUT_MS });
  return exitCode === 0 ? stdout : undefined;
}
