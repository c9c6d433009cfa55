// A task signals through two files: its status log, and the file that its hooks touch as a turn ends.

import type { FileInfo } from '../system/disk.ts';
import { isSeen } from '../task/seen.ts';
import type { Task } from '../task/task.ts';
import { marker } from './marker.ts';
import type { Finding, Watch } from './watch.ts';

export interface SignalFile {
  readonly id: string;
  /** Its name in state/. */
  readonly name: string;
  readonly isStatus: boolean;
  readonly found: FileInfo;
}

const SIGNAL_FILE = /^([^.].*)\.(?:status|turn-ended(?:\..+)?)$/;

/** The task that a name in state/ signals for, if it is a signal file. */
export function signallerOf(name: string): string | undefined {
  return SIGNAL_FILE.exec(name)?.[1];
}

/** The status log first. `task` is undefined where the id has no record. */
export function unseenSignals(watch: Watch, id: string, task: Task | undefined): SignalFile[] {
  return [`${id}.status`, ...turnEndNames(watch, id, task)].flatMap((name) => {
    const found = watch.disk.stat(marker(watch, name).path);
    return found && !isSeen(watch, name, found)
      ? [{ id, name, isStatus: name === `${id}.status`, found }]
      : [];
  });
}

/** Milliseconds since the task's last turn ended, or since its launch if none has. */
export function turnAge(watch: Watch, task: Task): number {
  const names = [...turnEndNames(watch, task.id, task), `${task.id}.meta`];
  return Math.min(...names.map((name) => marker(watch, name).age()));
}

/** One row for each file. Those in `decisions` are marked as the main supervisor's to answer. */
export function signalFinding(
  watch: Watch,
  names: readonly string[],
  decisions: readonly string[] = [],
): Finding {
  const paths = names.map((name) => marker(watch, name).path).join(' ');
  const payloadOf = (name: string): string =>
    `${decisions.includes(name) ? 'needs-decision' : 'signal'}: ${paths}`;
  return {
    reason: `signal: ${paths}`,
    wakes: names.map((name) => ({ kind: 'signal', key: name, payload: payloadOf(name) })),
    tasks: [...new Set(names.flatMap((name) => signallerOf(name) ?? []))],
  };
}

/** Where turn ends carry a generation, those of an earlier worker or of a task that is gone are no news. */
function turnEndNames(watch: Watch, id: string, task: Task | undefined): string[] {
  if (!watch.host.signals?.turnEndsCarryGeneration(watch)) return [`${id}.turn-ended`];
  if (task === undefined) return [];
  const own = /^[\w.-]+$/.test(task.generation) ? [`${id}.turn-ended.${task.generation}`] : [];
  return [...own, `${id}.turn-ended`];
}
