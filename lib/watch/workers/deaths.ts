// A worker that dies or loses its window is reported at once, and once.
import { isReserved } from '../../task/custody.ts';
import { controlLock, spawnLock } from '../../task/locks.ts';
import { findTask, type Task } from '../../task/task.ts';
import type { Agent } from '../../worker/agent.ts';
import { exitStatusOf } from '../../worker/launcher.ts';
import { readWorkerRecord, wasExited } from '../../worker/record.ts';
import { type Marker, marker } from '../marker.ts';
import { type Finding, staleFinding, type Watch } from '../watch.ts';

const PREFIX = '.gone-';
/** FirstMate's own spawn returns as soon as it has typed the launch line, and leaves the pane at a shell. */
const LAUNCH_GRACE_MS = 30_000;

/** Someone is starting, stopping or removing the worker, so whatever its pane shows is no news. */
export function isInTransition(watch: Watch, id: string): boolean {
  const { home, locks } = watch;
  return locks.isHeld(controlLock(home, id)) || locks.isHeld(spawnLock(home, id)) || isReserved(watch, id);
}

/** Milliseconds for which an empty pane may still be an agent that has yet to start. */
export function launchGraceLeft(watch: Watch, task: Task, agent: Agent): number {
  if (agent.state !== 'dead' || readWorkerRecord(watch, task)) return 0;
  return Math.max(0, LAUNCH_GRACE_MS - marker(watch, `${task.id}.meta`).age());
}

/** For an agent that was seen to be gone. */
export function findDeath(watch: Watch, task: Task, agent: Agent): Finding | undefined {
  if (isReportedGone(watch, task) || wasExited(watch, task)) return undefined;
  // A relaunch or a teardown may have begun, or even ended, since the record was read.
  if (isInTransition(watch, task.id) || findTask(watch, task.id)?.generation !== task.generation)
    return undefined;
  const status = exitStatusOf(watch, task);
  const what = `${agent.reason}${status && agent.state === 'dead' ? ` with status ${status}` : ''}`;
  const next = `its work is untouched, and \`fm-control ${task.id} status\` says what comes next`;
  return staleFinding(task.id, task.window, `${what}; ${next}`, () =>
    goneMarker(watch, task.id).write(`${task.generation}\n`),
  );
}

export function isReportedGone(watch: Watch, { id, generation }: Task): boolean {
  const reported = goneMarker(watch, id);
  return reported.exists() && reported.text() === generation;
}

export function forgetDeath(watch: Watch, id: string): void {
  goneMarker(watch, id).remove();
}

/** Among these names in state/, drops the markers of tasks that have been torn down. */
export function forgetRemovedTasks(watch: Watch, names: readonly string[]): void {
  for (const id of names.flatMap((name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : [])))
    if (!marker(watch, `${id}.meta`).exists()) forgetDeath(watch, id);
}

function goneMarker(watch: Watch, id: string): Marker {
  return marker(watch, PREFIX + id);
}
