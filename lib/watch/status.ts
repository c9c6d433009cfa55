// Which status lines a supervisor has to see, and which it has been shown. The heartbeat is the slow backstop: now
// and then it looks for one that matters and was never surfaced.

import { isCaptainHold, isDeclaredWait, lastStatusLine, statusVerb } from '../task/status-log.ts';
import type { Fleet } from './fleet.ts';
import { isAway, type Marker, marker } from './marker.ts';
import { logTriage } from './trouble.ts';
import type { Finding, Watch } from './watch.ts';

const TERMINAL = ['done', 'needs-decision', 'blocked', 'failed'];
const RELEVANT = /done:|needs-decision:|blocked:|failed:|PR ready|checks green|ready in branch|merged/i;
const LAST_BEAT = '.last-heartbeat';
const STREAK = '.heartbeat-streak';
const MAX_DOUBLINGS = 12;

/** The worker has stopped: it is finished, or cannot go on by itself. A bare `done` counts. */
export function isTerminal(line: string): boolean {
  return TERMINAL.includes(statusVerb(`${line}:`));
}

export function isPaused(watch: Watch, line: string): boolean {
  return isDeclaredWait(watch, line) && !isCaptainHold(watch.env, line);
}

export function isRelevant(watch: Watch, line: string): boolean {
  if (line === '' || isDeclaredWait(watch, line) || ['working', 'resolved'].includes(statusVerb(line)))
    return false;
  return watch.settings.relevant?.test(line) ?? (isTerminal(line) || RELEVANT.test(line));
}

export function wasSurfaced(watch: Watch, id: string, line: string): boolean {
  return surfacedMarker(watch, id).text() === line;
}

/** Keeps the heartbeat from raising the task's last line again. */
export function markSurfaced(watch: Watch, id: string, line = lastStatusLine(watch, id)): void {
  if (isRelevant(watch, line)) surfacedMarker(watch, id).update(line);
}

/** The id keeps its dots, or `a.b` and `a_b` would undo each other. */
function surfacedMarker(watch: Watch, id: string): Marker {
  return marker(watch, `.hb-surfaced-${id}`);
}

/** The first beat is due an interval after a home's first watcher. */
export function startHeartbeat(watch: Watch): void {
  if (!marker(watch, LAST_BEAT).exists()) marker(watch, LAST_BEAT).touch();
}

export function* observeHeartbeat(watch: Watch, fleet: Fleet): Generator<Finding> {
  const { heartbeat, heartbeatMax } = watch.settings;
  const last = marker(watch, LAST_BEAT);
  const doublings = Math.min(marker(watch, STREAK).number() ?? 0, MAX_DOUBLINGS);
  if (last.age() < Math.min(heartbeat * 2 ** doublings, heartbeatMax)) return;
  const missed = fleet.signalling
    // A signal that waits for its turn to end is about to be surfaced.
    .filter(
      (id) =>
        !watch.agenda.has('signals', id) &&
        watch.disk.stat(marker(watch, `${id}.status`).path)?.kind === 'file',
    )
    .map((id) => ({ id, line: lastStatusLine(watch, id) }))
    .filter(({ id, line }) => isRelevant(watch, line) && !wasSurfaced(watch, id, line));
  if (missed.length === 0 && !isAway(watch)) {
    last.touch();
    countHeartbeat(watch, true);
    logTriage(watch, 'absorbed heartbeat (no captain-relevant change)');
    return;
  }
  const commit = (): void => {
    last.touch();
    if (!isAway(watch)) for (const { id, line } of missed) markSurfaced(watch, id, line);
  };
  yield {
    reason: 'heartbeat',
    wakes: [{ kind: 'heartbeat', key: 'heartbeat', payload: 'heartbeat' }],
    commit,
  };
}

/** Heartbeats grow further apart while nothing else happens; any other wake brings them back. */
export function countHeartbeat(watch: Watch, isHeartbeat: boolean): void {
  const streak = marker(watch, STREAK);
  streak.update(`${isHeartbeat ? (streak.number() ?? 0) + 1 : 0}\n`);
}
