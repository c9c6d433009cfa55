// In a checkout, what we start and stop ourselves. Everything else is handed to the checkout's own scripts.
import { join } from 'node:path';
import { bashOnlyFeature, isTracing } from '../firstmate/equipment.ts';
import { chooseBackend } from '../firstmate/hand-over.ts';
import { findHarness, findRow } from '../harness/harness.ts';
import type { Context } from '../task/home.ts';
import { isTaskId } from '../task/id.ts';
import { briefPath } from '../task/paths.ts';
import { configLine } from '../task/settings.ts';
import { isLocalWorker, type Task } from '../task/task.ts';
import { chooseHarness, normalizeHarness } from './choice.ts';

interface Wish {
  readonly ids: readonly string[];
  readonly harness: string | undefined;
  readonly backend: string | undefined;
}

const ORCHESTRATED = /^\uFEFF?---\s+orchestration: enabled\s/;

export async function isNativeSpawn(context: Context, { ids, harness, backend }: Wish): Promise<boolean> {
  const { disk, home } = context;
  if ((await chooseBackend(context, backend)) !== 'tmux') return false;
  // The bash mints trace carriers, picks a fallback by quota, and sets up an orchestrated brief.
  if (isTracing(context)) return false;
  if (harness === undefined && configLine(context, 'crew-harness-fallback') !== undefined) return false;
  const openingOf = (id: string): string => `${disk.readRange(briefPath(home, id), 0, 64)}`;
  if (ids.some((id) => isTaskId(id) && ORCHESTRATED.test(openingOf(id)))) return false;
  const chosen = await chooseHarness(context, harness);
  if (chosen === undefined) return true;
  return findRow(context, chosen) !== undefined && !bashOnlyFeature(context, chosen);
}

export function isNativeTask(context: Context, task: Task): boolean {
  return (
    isLocalWorker(task) &&
    findHarness(context, task.harness) !== undefined &&
    !isSwitchingModel(context, task)
  );
}

export function isNativeRelaunch(context: Context, task: Task, harness: string | undefined): boolean {
  const next = harness === undefined ? task.harness : normalizeHarness(harness);
  return (
    isNativeTask(context, task) &&
    findRow(context, next) !== undefined &&
    !bashOnlyFeature(context, next, task.meta)
  );
}

/** The checkout's control first copies the outcome of a model switch into the record. */
function isSwitchingModel({ disk, home }: Context, { id }: Task): boolean {
  const names = disk.list(join(home.state, `${id}.omp-doorbell-ready.requests`));
  return names.some((name) => /^model-switch\..+\.ack\.json$/.test(name));
}
