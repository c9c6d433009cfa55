import type { Refusal } from '../system/errors.ts';
import { oneLine, sha256 } from '../system/text.ts';
import { queueWakeOnce } from '../task/wake-queue.ts';
import type { Desk } from './desk.ts';

const REMEMBERED_STOPS = 100;

/** Wakes a task's supervisor once for each distinct stop, however often the worker runs into it. */
export async function announceStop({ owner, files }: Desk, { code, message }: Refusal): Promise<void> {
  if (owner === undefined) return;
  const { id } = owner.task;
  const stop = sha256(JSON.stringify([id, files.invocation.readIfSound()?.id, code, message]));
  const stops = files.announced.readIfSound()?.stops ?? [];
  if (stops.includes(stop)) return;
  const payload = `check: pr-sweep ${id} stopped (${code}): ${oneLine(message)}`;
  await queueWakeOnce(owner.context, { kind: 'check', key: `pr-sweep:${id}:${code}`, payload });
  files.announced.write({ version: 1, stops: [...stops, stop].slice(-REMEMBERED_STOPS) });
}
