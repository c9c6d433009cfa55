// Which status lines a supervisor has to see, and which of those it has been shown.
import { isCaptainHold, isDeclaredWait, lastStatusLine, statusVerb } from '../task/status-log.ts';
import { type Marker, marker } from './marker.ts';
import type { Watch } from './watch.ts';

const TERMINAL = ['done', 'needs-decision', 'blocked', 'failed'];
const RELEVANT = /done:|needs-decision:|blocked:|failed:|PR ready|checks green|ready in branch|merged/i;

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
