// A batch of bare turn ends is dropped when each worker is visibly inside a call, and there is nothing to tell.
import { join } from 'node:path';
import { hasCaptainHold } from '../../firstmate/crew-state.ts';
import { epochSeconds } from '../../system/clock.ts';
import { taskPath } from '../../task/paths.ts';
import { decisionKey, isResolution, statusLinesFrom, statusVerb } from '../../task/status-log.ts';
import type { Task } from '../../task/task.ts';
import { cleanField } from '../../task/wake-queue.ts';
import { crewState } from '../crew.ts';
import { soundTask } from '../fleet.ts';
import { marker } from '../marker.ts';
import { readScreens } from '../panes/screens.ts';
import type { Watch } from '../watch.ts';
import { signallerOf } from './files.ts';

export async function ruleForDropping(watch: Watch, names: readonly string[]): Promise<string | undefined> {
  if (names.some((name) => name.endsWith('.status'))) return undefined;
  const ids = new Set(names.map((name) => signallerOf(name) ?? ''));
  const tasks = [...ids].flatMap((id) => soundTask(watch, id) ?? []);
  if (tasks.length < ids.size) return undefined;
  const screens = await readScreens(watch, tasks).catch(() => undefined);
  if (!tasks.every(({ id }) => showsBlockingCall(screens?.get(id)?.screen ?? ''))) return undefined;
  if (await holdsForAll(watch, tasks, isAtAnsweredGate)) return 'answered-gate';
  return (await holdsForAll(watch, tasks, isUnchanged)) ? 'no-change' : undefined;
}

/** Remembers what the supervisor has just been told about these tasks. */
export async function recordDelivered(watch: Watch, ids: readonly string[]): Promise<void> {
  for (const task of ids.flatMap((id) => soundTask(watch, id) ?? [])) {
    const baseline = await baselineOf(watch, task);
    marker(watch, `.last-delivered-${task.id}`).write(`${epochSeconds(watch.clock)}\t${baseline}\n`);
  }
}

/** The files of a task's instructions: those that it has handled, and with `waiting` the others too. */
export function instructionPaths({ disk, home }: Watch, id: string, waiting = false): string[] {
  const directories = [
    ...(waiting ? [taskPath(home, id, 'inbox')] : []),
    taskPath(home, id, 'inbox', 'handled'),
  ];
  return directories.flatMap((directory) =>
    disk.list(directory).flatMap((name) => (name.endsWith('.msg') ? join(directory, name) : [])),
  );
}

function showsBlockingCall(screen: string): boolean {
  const lines = screen.split('\n').filter((line) => line.trim() !== '');
  return lines.slice(-10).some((line) => line.includes('⎋') && line.includes('Blocking'));
}

async function holdsForAll(watch: Watch, tasks: readonly Task[], rule: typeof isUnchanged): Promise<boolean> {
  for (const task of tasks) if (!(await rule(watch, task))) return false;
  return true;
}

async function isAtAnsweredGate(watch: Watch, task: Task): Promise<boolean> {
  const { verdict, line } = await crewState(watch, task.id, task);
  if (verdict !== 'parked' || !line.includes(' · parked at ')) return false;
  const lines = statusLinesFrom(watch, task.id, 0);
  const asked = lines.findLastIndex((each) => statusVerb(each) === 'needs-decision');
  const key = asked < 0 ? undefined : decisionKey(lines[asked] ?? '');
  if (key === undefined) return false;
  const answers = [`--resolve-key ${key}`, `--resolve-key=${key}`, `[key=${key}]`];
  const isAnswer = (path: string): boolean => answers.some((text) => watch.disk.read(path)?.includes(text));
  return (
    lines.slice(asked).some((each) => isResolution(watch.env, each) && decisionKey(each) === key) ||
    instructionPaths(watch, task.id).some(isAnswer) ||
    (await hasCaptainHold(watch, key)) ||
    hasCaptainHold(watch, `${task.id}-decision-${key}`)
  );
}

async function isUnchanged(watch: Watch, task: Task): Promise<boolean> {
  const [, epoch, baseline] =
    /^(\d+)\t(.*\t.+)$/.exec(marker(watch, `.last-delivered-${task.id}`).text()) ?? [];
  const isNewer = (path: string): boolean =>
    (watch.disk.stat(path)?.modifiedMs ?? Infinity) > Number(epoch) * 1000;
  return (
    baseline === (await baselineOf(watch, task)) && !instructionPaths(watch, task.id, true).some(isNewer)
  );
}

async function baselineOf(watch: Watch, task: Task): Promise<string> {
  return [task.generation, (await crewState(watch, task.id, task)).line].map(cleanField).join('\t');
}
