// A worker that has gone silent with its work still on the board, even behind a screen that keeps ticking.
import { join } from 'node:path';
import { readLine } from '../../system/disk.ts';
import { crewState } from '../crew.ts';
import { logTriage } from '../logs.ts';
import { isAway, marker, markerKey } from '../marker.ts';
import { positiveDuration } from '../settings.ts';
import { turnAge } from '../signals/files.ts';
import { isTerminal } from '../status.ts';
import { type Finding, seconds, staleFinding, type Watch } from '../watch.ts';
import type { Window } from './markers.ts';

/** For a pane that is not busy. `inFlight` is asked only if all else says yes. */
export async function probeOpenWork(
  watch: Watch,
  window: Window,
  inFlight: () => ReadonlySet<string>,
): Promise<Finding | undefined> {
  const { task, target, last, isHeld } = window;
  if (isHeld || isTerminal(last)) return undefined;
  const bound = positiveDuration(watch.env, 'FM_IDLE_OPEN_WORK_SECS', 600);
  const probe = marker(
    watch,
    `.idle-open-work-probe-${markerKey(watch, target)}-${markerKey(watch, task.id)}`,
  );
  const quiet = Math.min(probe.age(), marker(watch, `${task.id}.status`).age(), turnAge(watch, task));
  if (quiet < bound || !inFlight().has(task.id)) return undefined;
  const verdict = isAway(watch) ? 'none' : (await crewState(watch, task.id, task)).verdict;
  if (verdict === 'working' || verdict === 'run-done') {
    probe.touch();
    logTriage(watch, `absorbed idle-with-open-work probe (${verdict}): ${target}`);
    return undefined;
  }
  const detail = `idle-with-open-work: pane idle, board row in flight, no status within ${seconds(bound)} of turn-end`;
  return staleFinding(task.id, target, detail, () => probe.touch());
}

/** The ids under `## In flight` in the backlog. */
export function readInFlight({ disk, home }: Watch): Set<string> {
  const sections = readLine(disk, join(home.data, 'backlog.md')).split(/^##\s+/m);
  const rows = sections
    .filter((section) => /^In flight\s*$/i.test(section.split('\n', 1)[0] ?? ''))
    .join('\n');
  return new Set([...rows.matchAll(/^- \[[ x]\] +(\S+)/gim)].map(([, id = '']) => id));
}
