// In a checkout, what we start and stop ourselves. Everything else is handed to the checkout's own scripts.
import { join } from 'node:path';
import { bridgeOf } from '../firstmate/bridges/bridges.ts';
import { chooseBackend } from '../firstmate/hand-over.ts';
import { siblingPath } from '../firstmate/siblings.ts';
import { findExecutable } from '../harness/executable.ts';
import { findHarness, findRow } from '../harness/harness.ts';
import { releaseProblem } from '../harness/release.ts';
import type { Context } from '../task/home.ts';
import { isLocalWorker, type Task } from '../task/task.ts';
import { chooseHarness, lastCommand, nextHarness } from './choice.ts';
import { isRawCommand } from './raw.ts';

export async function isNativeSpawn(
  context: Context,
  harness: string | undefined,
  backend: string | undefined,
): Promise<boolean> {
  if ((await chooseBackend(context, backend)) !== 'tmux') return false;
  const chosen = await chooseHarness(context, harness);
  return chosen === undefined || isLaunchable(context, chosen);
}

export function isNativeTask(context: Context, task: Task): boolean {
  const isKnown =
    findHarness(context, task.harness) !== undefined || lastCommand(context, task) !== undefined;
  return isLocalWorker(task) && isKnown && !isSwitchingModel(context, task);
}

export async function isNativeRelaunch(
  context: Context,
  task: Task,
  harness: string | undefined,
): Promise<boolean> {
  return isNativeTask(context, task) && isLaunchable(context, nextHarness(context, task, harness));
}

/** The checkout may know an agent that we do not, wire one in another way, or start a release too old for us. */
async function isLaunchable(context: Context, name: string): Promise<boolean> {
  const harness = findRow(context, name);
  if (harness === undefined) return isRawCommand(name);
  const bridge = bridgeOf(context, { harness: name });
  if (bridge && !siblingPath(context, bridge.installer)) return false;
  const executable = await findExecutable(context, harness, context.env);
  return executable === undefined || (await releaseProblem(context, harness, executable)) === undefined;
}

/** The checkout's control first copies the outcome of a model switch into the record. */
function isSwitchingModel({ disk, home }: Context, { id }: Task): boolean {
  const names = disk.list(join(home.state, `${id}.omp-doorbell-ready.requests`));
  return names.some((name) => /^model-switch\..+\.ack\.json$/.test(name));
}
