// The slow backstop: now and then, look for a status that matters and was never surfaced.
import { lastStatusLine } from '../task/status-log.ts';
import type { Fleet } from './fleet.ts';
import { logTriage } from './logs.ts';
import { isAway, marker } from './marker.ts';
import { isRelevant, markSurfaced, wasSurfaced } from './status.ts';
import type { Finding, Watch } from './watch.ts';

const STREAK = '.heartbeat-streak';
const MAX_DOUBLINGS = 12;

export function* observeHeartbeat(watch: Watch, fleet: Fleet): Generator<Finding> {
  const { heartbeat, heartbeatMax } = watch.settings;
  const last = marker(watch, '.last-heartbeat');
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
