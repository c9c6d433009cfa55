// In the fork a quiet pane is no wedge while its run is done, its task waits on someone, or its worktree is written.

import { listHandled, recordPath } from '../../../inbox/records.ts';
import { signatureOf } from '../../../task/seen.ts';
import { numberSetting } from '../../../task/settings.ts';
import type { Decision } from '../../../task/status-log.ts';
import { isCaptainHold, openDecisions, statusLinesFrom } from '../../../task/status-log.ts';
import type { Deferral } from '../../../watch/duties.ts';
import { activityOf } from '../../../watch/fleet.ts';
import { isAway, Marker, marker } from '../../../watch/marker.ts';
import { NOT_A_WEDGE } from '../../../watch/panes/stale.ts';
import type { Window } from '../../../watch/panes/window.ts';
import { resetTimer } from '../../../watch/panes/window.ts';
import { positiveDuration } from '../../../watch/settings.ts';
import { logTriage } from '../../../watch/trouble.ts';
import type { Watch } from '../../../watch/watch.ts';
import { seconds, staleFinding } from '../../../watch/watch.ts';
import { askCrewState, hasCaptainHold, PIPELINE, parkedDetails } from '../../crew-state.ts';
import { isSwitchedOn } from '../../scripts.ts';

/** A record that explains a quiet pane: who is awaited, and what ends the wait. */
interface Wait {
  readonly what: string;
  readonly action: string;
  /** When it began: with the last status line, when we first noticed it, or at a time that nobody wrote down. */
  readonly start: 'status' | 'noticed' | 'unknown';
  /** A captain who is away is not reminded. */
  readonly onCaptain?: true;
}

const WAITS = {
  transfer: {
    what: 'captain-held, awaiting the captain - verified hold transfer',
    action: 'answer the held decision or release the hold',
    start: 'status',
    onCaptain: true,
  },
  declared: {
    what: 'declared wait, awaiting external',
    action: 'confirm the wait still holds',
    start: 'status',
  },
  gate: {
    what: "verified wait at a parked gate, awaiting firstmate's ask-user decision",
    action: "decide the gate's ask-user finding and relay the decision to the crewmate",
    start: 'unknown',
  },
  blocked: {
    what: 'worker blocker, awaiting the supervisor',
    action: 'firstmate to clear and resolve the blocker',
    start: 'status',
  },
  'needs-decision': {
    what: 'worker decision, awaiting the supervisor',
    action: 'firstmate to answer the decision',
    start: 'status',
  },
  hold: {
    what: 'backlog captain hold, awaiting the captain',
    action: 'captain to answer or release the hold',
    start: 'noticed',
    onCaptain: true,
  },
} as const satisfies Record<string, Wait>;

const PRUNED =
  '.git node_modules .venv venv __pycache__ .mypy_cache .pytest_cache .ruff_cache .tox target dist build .next .cache vendor';

export function nameWait(watch: Watch, { task }: Window): string {
  const found = watch.disk.stat(marker(watch, `${task.id}.status`).path);
  return `declared:${found ? signatureOf(watch, found) : ''}`;
}

export async function deferWedge(watch: Watch, window: Window, idle: number): Promise<Deferral | undefined> {
  const { task, target } = window;
  if (!isAway(watch) && (await activityOf(watch, task.id, task)) === 'run-done') {
    resetTimer(window);
    logTriage(watch, `absorbed timer expiry (run-step done): ${target}`);
    return {};
  }
  const wait = await findWait(watch, window);
  if (wait) return deferForWait(watch, window, idle, wait);
  window.waitSince.remove();
  window.waitResurfaced.remove();
  if (!(await isWorktreeWritten(watch, window))) return undefined;
  const age = restartTimer(window, window.writingSince);
  logTriage(watch, `absorbed stale (worktree written, idle ${seconds(idle)}): ${target}`);
  const detail = `idle ${seconds(idle)}, writing its worktree for ${seconds(age)}, ${NOT_A_WEDGE}; confirm the writes are real progress`;
  return remind(watch, window, window.writingResurfaced, age, detail);
}

function deferForWait(watch: Watch, window: Window, idle: number, wait: Wait): Deferral {
  if (wait.onCaptain && isAway(watch)) return {};
  const declared = wait.start === 'status' ? marker(watch, `${window.task.id}.status`).age() : undefined;
  const age = Math.max(restartTimer(window, window.waitSince), declared ?? 0);
  logTriage(watch, `absorbed stale (${wait.what}, idle ${seconds(idle)}): ${window.target}`);
  if (isAway(watch)) return {};
  const waiting = declared === undefined ? '' : `, waiting ${seconds(declared)}`;
  const detail = `idle ${seconds(idle)}${waiting} - ${wait.what}, ${NOT_A_WEDGE}; ${wait.action}`;
  return remind(watch, window, window.waitResurfaced, wait.start === 'unknown' ? Infinity : age, detail);
}

/** Returns how long this run of deferrals has lasted. */
function restartTimer({ timer }: Window, since: Marker): number {
  if (!since.exists()) since.stamp();
  timer.stamp();
  return since.age();
}

function remind(
  watch: Watch,
  { task, target }: Window,
  throttle: Marker,
  age: number,
  detail: string,
): Deferral {
  if (Math.min(age, throttle.age()) < watch.settings.pauseResurface) return {};
  return { reminder: staleFinding(task.id, target, detail, () => throttle.stamp()) };
}

async function isWorktreeWritten({ env, programs }: Watch, { task, timer }: Window): Promise<boolean> {
  if (task.kind === 'secondmate' || !task.worktree.startsWith('/')) return false;
  const pruned = (env.FM_WORKTREE_WRITE_PRUNE ?? PRUNED).split(/\s+/).filter(Boolean);
  const depth = String(numberSetting(env, 'FM_WORKTREE_WRITE_MAXDEPTH', 6));
  const search = [
    ...[task.worktree, '-xdev', '-mindepth', '1', '-maxdepth', depth],
    ...pruned.flatMap((name) => ['-name', name, '-prune', '-o']),
    ...['-type', 'f', '-newer', timer.path, '-print', '-quit'],
  ];
  const timeoutMs = positiveDuration(env, 'FM_WORKTREE_WRITE_TIMEOUT', 10);
  return (await programs.run('find', search, { timeoutMs })).stdout !== '';
}

async function findWait(watch: Watch, window: Window): Promise<Wait | undefined> {
  const { task, last, isHeld } = window;
  if (isCaptainHold(watch.env, last)) return WAITS.transfer;
  if (isHeld) {
    // A pipeline that has started since outranks the declaration.
    const crew = await askCrewState(watch, task.id);
    if (crew?.state !== 'working' || crew.source !== PIPELINE) return WAITS.declared;
  } else if (isSwitchedOn(watch, 'wedge-defer-parked-gate') && (await isParkedOnQuestion(watch, window)))
    return WAITS.gate;
  const question = isSwitchedOn(watch, 'wedge-defer-worker-wait')
    ? unansweredLastLine(watch, task.id)
    : undefined;
  if (question) return WAITS[question.verb];
  return (await hasCaptainHold(watch, task.id)) ? WAITS.hold : undefined;
}

/** The pipeline waits for a person, and the supervisor has been asked about that very run. */
async function isParkedOnQuestion(watch: Watch, { task }: Window): Promise<boolean> {
  const open = [...openDecisions(watch.env, statusLinesFrom(watch, task.id, 0)).values()];
  const keys = open.filter(({ verb }) => verb === 'needs-decision').map(({ key }) => key);
  if (keys.length === 0) return false;
  const details = await parkedDetails(watch, task.id);
  const run = details.find((detail) => detail.startsWith('run: '))?.slice('run: '.length);
  const isAsking = details.includes('ask-user: authority decision');
  return isAsking && run !== undefined && keys.some((key) => key.startsWith(`nm-${run}-`));
}

function unansweredLastLine(watch: Watch, id: string): Decision | undefined {
  const lines = statusLinesFrom(watch, id, 0);
  const question = [...openDecisions(watch.env, lines).values()].find(
    ({ index }) => index === lines.length - 1,
  );
  if (question === undefined || question.key.startsWith('pending-reply-')) return undefined;
  const asked = marker(watch, `${id}.status`).age();
  const handled = listHandled(watch, id).map((ref) => new Marker(watch, recordPath(watch, id, ref)));
  return handled.some((file) => file.age() < asked) ? undefined : question;
}
