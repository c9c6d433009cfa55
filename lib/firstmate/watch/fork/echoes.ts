// Routine signals wait in state/.echo-batch for a couple of minutes, or for any other wake, and go out together.

import { basename } from 'node:path';
import { listHandled, listRecords, type RecordRef, recordPath } from '../../../inbox/records.ts';
import { epochSeconds } from '../../../system/clock.ts';
import { configLine } from '../../../task/settings.ts';
import { decisionKey, isResolution, statusLinesFrom, statusVerb } from '../../../task/status-log.ts';
import { soundTask, type Task } from '../../../task/task.ts';
import { cleanField } from '../../../task/wake-queue.ts';
import { queueFinding } from '../../../watch/deliver.ts';
import { signallerOf } from '../../../watch/fleet.ts';
import { marker } from '../../../watch/marker.ts';
import { readScreens } from '../../../watch/panes/observe.ts';
import { signalFinding } from '../../../watch/signals.ts';
import { logTriage } from '../../../watch/trouble.ts';
import type { Finding, Watch } from '../../../watch/watch.ts';
import { askCrewState, hasCaptainHold, parkedDetails } from '../../crew-state.ts';

const BATCH = '.echo-batch';

/** In seconds; 0 when batching is off. A value out of range means the default, never off. */
export function echoWindow(watch: Watch): number {
  const given = (watch.env.FM_ECHO_BATCH_SECS || configLine(watch, 'wake-echo-batch'))?.trim() ?? '';
  if (/^(off|false|no|0)$/i.test(given)) return 0;
  return /^\d+$/.test(given) && Number(given) >= 60 && Number(given) <= 300 ? Number(given) : 120;
}

export function deferEchoes(watch: Watch, names: readonly string[]): boolean {
  if (echoWindow(watch) === 0) return false;
  const waiting = new Set(readBatch(watch).names);
  const rows = names
    .filter((name) => !waiting.has(name))
    .map((name) => `${epochSeconds(watch.clock)}\t${marker(watch, name).path}\n`);
  watch.disk.append(marker(watch, BATCH).path, rows.join(''), { durable: true });
  for (const name of names)
    logTriage(watch, `echo-batch defer rule=window window=${echoWindow(watch)}s file=${name}`);
  return true;
}

/** The supervisor is being woken anyway, so whatever waits in the batch goes along. */
export async function sendEchoesAlong(watch: Watch, finding: Finding): Promise<void> {
  await recordDelivered(watch, finding);
  for await (const echoes of flushEchoes(watch)) {
    await queueFinding(watch, echoes);
    await recordDelivered(watch, echoes);
  }
}

export async function* observeEchoBatch(watch: Watch): AsyncGenerator<Finding> {
  const waited = epochSeconds(watch.clock) - readBatch(watch).opened;
  if (waited < 0 || waited >= echoWindow(watch)) yield* flushEchoes(watch);
}

async function* flushEchoes(watch: Watch): AsyncGenerator<Finding> {
  const { names } = readBatch(watch);
  if (names.length === 0) return;
  const commit = (): void => marker(watch, BATCH).remove();
  const rule = echoWindow(watch) > 0 ? await ruleForDropping(watch, names) : undefined;
  if (rule === undefined) yield { ...signalFinding(watch, names), commit };
  else {
    for (const name of names) logTriage(watch, `echo-batch drop rule=${rule} file=${name}`);
    commit();
  }
}

function readBatch(watch: Watch): { opened: number; names: string[] } {
  const rows = [
    ...marker(watch, BATCH)
      .text()
      .matchAll(/^(.*)\t(.+)$/gm),
  ];
  return {
    opened: Number(rows[0]?.[1]) || 0,
    names: [...new Set(rows.map(([, , path = '']) => basename(path)))],
  };
}

/** A batch of bare turn ends is dropped when each worker is visibly inside a call, and there is nothing to tell. */
async function ruleForDropping(watch: Watch, names: readonly string[]): Promise<string | undefined> {
  if (names.some((name) => name.endsWith('.status'))) return undefined;
  const ids = new Set(names.map((name) => signallerOf(name) ?? ''));
  const tasks = [...ids].flatMap((id) => soundTask(watch, id) ?? []);
  if (tasks.length < ids.size) return undefined;
  const screens = await readScreens(watch, tasks).catch(() => undefined);
  if (!tasks.every(({ id }) => showsBlockingCall(screens?.get(id)?.screen ?? ''))) return undefined;
  if (await holdsForAll(watch, tasks, isAtAnsweredGate)) return 'answered-gate';
  return (await holdsForAll(watch, tasks, isUnchanged)) ? 'no-change' : undefined;
}

/** Remembers what the supervisor has just been told about the finding's tasks. */
async function recordDelivered(watch: Watch, { tasks = [] }: Finding): Promise<void> {
  if (echoWindow(watch) === 0) return;
  for (const task of tasks.flatMap((id) => soundTask(watch, id) ?? [])) {
    const baseline = await baselineOf(watch, task);
    marker(watch, `.last-delivered-${task.id}`).write(`${epochSeconds(watch.clock)}\t${baseline}\n`);
  }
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
  if (!(await parkedDetails(watch, task.id)).some((detail) => detail.startsWith('parked at '))) return false;
  const lines = statusLinesFrom(watch, task.id, 0);
  const asked = lines.findLastIndex((each) => statusVerb(each) === 'needs-decision');
  const key = asked < 0 ? undefined : decisionKey(lines[asked] ?? '');
  if (key === undefined) return false;
  const answers = [`--resolve-key ${key}`, `--resolve-key=${key}`, `[key=${key}]`];
  const isAnswer = (ref: RecordRef): boolean =>
    answers.some((text) => watch.disk.read(recordPath(watch, task.id, ref))?.includes(text));
  return (
    lines.slice(asked).some((each) => isResolution(watch.env, each) && decisionKey(each) === key) ||
    listHandled(watch, task.id).some(isAnswer) ||
    (await hasCaptainHold(watch, key)) ||
    hasCaptainHold(watch, `${task.id}-decision-${key}`)
  );
}

async function isUnchanged(watch: Watch, task: Task): Promise<boolean> {
  const [, epoch, baseline] =
    /^(\d+)\t(.*\t.+)$/.exec(marker(watch, `.last-delivered-${task.id}`).text()) ?? [];
  const isNewer = (ref: RecordRef): boolean =>
    (watch.disk.stat(recordPath(watch, task.id, ref))?.modifiedMs ?? Infinity) > Number(epoch) * 1000;
  return baseline === (await baselineOf(watch, task)) && !listRecords(watch, task.id).some(isNewer);
}

async function baselineOf(watch: Watch, task: Task): Promise<string> {
  return [task.generation, (await askCrewState(watch, task.id))?.line ?? ''].map(cleanField).join('\t');
}
