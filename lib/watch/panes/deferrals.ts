// A quiet pane is no wedge while its task waits on someone, or while its worktree is being written.
import { numberSetting } from '../../task/settings.ts';
import { logTriage } from '../logs.ts';
import { isAway, type Marker, marker } from '../marker.ts';
import { positiveDuration } from '../settings.ts';
import { type Finding, seconds, staleFinding, type Watch } from '../watch.ts';
import type { Window } from './markers.ts';
import { NOT_A_WEDGE } from './pause.ts';
import { findWait, type Wait } from './waits.ts';

export interface Deferral {
  /** No deferral may hide a task for good. */
  readonly reminder?: Finding;
}

const PRUNED =
  '.git node_modules .venv venv __pycache__ .mypy_cache .pytest_cache .ruff_cache .tox target dist build .next .cache vendor';

/** Undefined if nothing explains the quiet. */
export async function deferWedge(watch: Watch, window: Window, idle: number): Promise<Deferral | undefined> {
  const wait = await findWait(watch, window);
  if (wait) return deferForWait(watch, window, idle, wait);
  window.waitSince.remove();
  window.waitResurfaced.remove();
  if (!(await isWorktreeWritten(watch, window))) return undefined;
  const age = restartTimer(window, window.writingSince);
  logTriage(watch, `absorbed stale (worktree written, idle ${seconds(idle)}): ${window.target}`);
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
  const search = [
    ...[
      task.worktree,
      '-xdev',
      '-mindepth',
      '1',
      '-maxdepth',
      String(numberSetting(env, 'FM_WORKTREE_WRITE_MAXDEPTH', 6)),
    ],
    ...pruned.flatMap((name) => ['-name', name, '-prune', '-o']),
    ...['-type', 'f', '-newer', timer.path, '-print', '-quit'],
  ];
  const timeoutMs = positiveDuration(env, 'FM_WORKTREE_WRITE_TIMEOUT', 10);
  return (await programs.run('find', search, { timeoutMs })).stdout !== '';
}
