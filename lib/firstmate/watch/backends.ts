// Terminals and harnesses that only a checkout's bash can read: zellij, cmux, orca, busy footers and herdr's events.

import type { Context } from '../../task/home.ts';
import { numberSetting } from '../../task/settings.ts';
import { lastStatusLine } from '../../task/status-log.ts';
import type { Task } from '../../task/task.ts';
import { hasKnownTerminal, targetOf } from '../../task/task.ts';
import type { Observer } from '../../watch/duties.ts';
import type { Fleet } from '../../watch/fleet.ts';
import type { Readings } from '../../watch/panes/observe.ts';
import { isPaused, markSurfaced } from '../../watch/status.ts';
import { logTriage } from '../../watch/trouble.ts';
import type { Finding, Watch } from '../../watch/watch.ts';
import { staleFinding } from '../../watch/watch.ts';
import { readSignals } from '../../worker/signals.ts';
import { callLibrary, requireFinished } from '../scripts.ts';

interface Transition {
  readonly window: string;
  readonly status: string;
  /** The backend's own text, to hand back to `commitTransition`. */
  readonly record: string;
}

const TIMEOUT_MS = 30_000;
const PER_PANE_MS = 2000;

// A record arrives on descriptor 3, where no backend's command can eat it. It names a backend if that has to be read.
const READ_PANES = `exec 3<&0 </dev/null
next() { IFS= read -r -d '' "$1" <&3; }
while next id && next backend && next window && next screen; do
  if [ -n "$backend" ]; then screen=$(fm_backend_capture "$backend" "$window" 40 "fm-$id") || continue; fi
  verdict=$(fm_busy_classify_meta "$FM_STATE_OVERRIDE/$id.meta" "$id" "$FM_STATE_OVERRIDE" "$screen")
  printf '%s\\0%s\\0%s\\0' "$id" "\${verdict%% *}" "$screen"
done`;

const CAN_PUSH = 'fm_backend_events_capable herdr "$1"';
const AWAIT_TRANSITION = `record=$(fm_backend_wait_transition herdr "$@") || exit
printf '%s\\0%s\\0%s' "$(fm_transition_pane_id "$record")" "$(fm_transition_to_status "$record")" "$record"`;

/** One bash for all of them. A pane that cannot be read is left out. */
export async function readPanes(context: Context, all: readonly Task[], ours: Readings): Promise<Readings> {
  const tasks = all.filter((task) => {
    const reading = ours.get(task.id);
    return reading ? !reading.busy && !isSurelyOutOfTurn(context, task) : !hasKnownTerminal(task);
  });
  if (tasks.length === 0) return new Map();
  const fields = tasks.flatMap((task) => [
    task.id,
    hasKnownTerminal(task) ? '' : task.backend,
    targetOf(task),
    ours.get(task.id)?.screen ?? '',
  ]);
  const outcome = await callLibrary(context, {
    libraries: ['fm-backend.sh', 'fm-busy-lib.sh'],
    script: READ_PANES,
    input: fields.map((field) => `${field}\0`).join(''),
    timeoutMs: TIMEOUT_MS + tasks.length * PER_PANE_MS,
  });
  // We have read our own terminals' panes, but nothing else would ever look at the others.
  if (!tasks.every(hasKnownTerminal)) requireFinished('fm-backend.sh', outcome);
  const rows = [...outcome.stdout.matchAll(/([^\0]*)\0([^\0]*)\0([^\0]*)\0/gy)];
  return new Map(rows.map(([, id = '', verdict, screen = '']) => [id, { screen, busy: verdict === 'busy' }]));
}

/** FirstMate believes nothing about claude and pi but their busy record, which we read ourselves. */
function isSurelyOutOfTurn(context: Context, task: Task): boolean {
  if (['claude', 'pi'].includes(task.harness)) return true;
  const { hooks, logs } = readSignals(context, task);
  return hooks === undefined && logs.latest.state === 'idle';
}

/** True only if the backend says that the agent is dead or its terminal missing. */
export async function isAgentGone(context: Context, task: Task): Promise<boolean> {
  const stdout = await askBackend(context, 'fm_backend_agent_state "$@"', [task.backend, targetOf(task)]);
  return /^(dead|missing)\b/.test(stdout ?? '');
}

/** herdr says at once when an agent waits for a person. A checkout's script listens, beside the loop. */
export class TransitionObserver implements Observer {
  private tasks: readonly Task[] = [];
  private session = '';
  private isCapable: boolean | undefined;
  private isListening = false;
  private failures = 0;
  private heard: Transition | undefined;

  constructor(private readonly watch: Watch) {}

  /** One connection covers one session: that of the first task. Other sessions are left to the poll. */
  afterPoll(fleet: Fleet): void {
    if (this.watch.mode === 'once') return;
    const tasks = [...fleet.tasks.values()].filter(
      ({ backend, kind }) => backend === 'herdr' && kind !== 'secondmate',
    );
    const session = tasks[0]?.window.split(':')[0] ?? '';
    if (session !== this.session) [this.isCapable, this.failures] = [undefined, 0];
    this.session = session;
    this.tasks = tasks.filter(({ window }) => window.startsWith(`${session}:`));
    if (this.tasks.length > 0 && !this.isListening && !this.heard) void this.listen();
  }

  async *attend(): AsyncGenerator<Finding> {
    const { watch, heard, session } = this;
    if (heard === undefined) return;
    this.heard = undefined;
    const id = this.tasks.find(({ window }) => window === heard.window)?.id;
    if (id === undefined || isPaused(watch, lastStatusLine(watch, id))) {
      logTriage(watch, `absorbed push ${heard.status} (declared pause): ${heard.window}`);
      await commitTransition(watch, session, heard);
      return;
    }
    const detail = `herdr: agent ${heard.status} - waiting on human, escalated immediately, not via wedge timer`;
    yield staleFinding(id, heard.window, detail, async () => {
      await commitTransition(watch, session, heard);
      markSurfaced(watch, id);
    });
  }

  /** Listens for as long as the backend stays quiet; after a transition or a failure the next poll starts it again. */
  private async listen(): Promise<void> {
    const { watch } = this;
    this.isListening = true;
    this.isCapable ??= (await askBackend(watch, CAN_PUSH, [this.session])) !== undefined;
    while (this.isCapable && this.tasks.length > 0) {
      const started = watch.clock.mark();
      const windows = this.tasks.map(({ window }) => window);
      const outcome = await awaitTransition(watch, this.session, windows, watch.settings.poll);
      this.failures = outcome === 'failed' ? this.failures + 1 : 0;
      if (this.failures >= numberSetting(watch.env, 'FM_EVENT_CAP_FAIL_MAX', 3)) this.isCapable = false;
      if (typeof outcome === 'object') {
        this.heard = outcome;
        watch.agenda.add('host');
      }
      if (outcome !== 'quiet' || watch.clock.since(started) < watch.settings.poll / 2) break;
    }
    this.isListening = false;
  }
}

/** Waits for one of these herdr windows to ask for a person. */
async function awaitTransition(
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
async function commitTransition(context: Context, session: string, { record }: Transition): Promise<void> {
  await askBackend(context, 'fm_backend_commit_transition herdr "$@"', [context.home.state, session, record]);
}

async function askBackend(context: Context, script: string, args: string[]): Promise<string | undefined> {
  const libraries = ['fm-backend.sh', 'fm-transition-lib.sh'];
  const { exitCode, stdout } = await callLibrary(context, { libraries, script, args, timeoutMs: TIMEOUT_MS });
  return exitCode === 0 ? stdout : undefined;
}

/** A window or a task id as part of a marker's name. This form cannot tell `a.b` from `a_b`. */
export function markerKey(text: string): string {
  return text.replace(/[:/.]/g, '_');
}
