import { join } from 'node:path';
import { findExecutable, releaseProblem } from '../agents/installation.ts';
import { findHarness, findRow } from '../agents/table.ts';
import { isRawCommand } from '../lifecycle/spawn/command.ts';
import { chooseBackend } from '../lifecycle/spawn/plan.ts';
import { chooseHarness, lastCommand, nextHarness } from '../lifecycle/spawn/profile.ts';
import { runInForeground } from '../system/foreground.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { isLocalWorker } from '../task/task.ts';
import { canInstallHooks } from './agent-hooks.ts';
import { checkoutBin, handedOver, readSibling, runSibling } from './scripts.ts';

export { BASH_WANTED } from './scripts.ts';

/** Whether its control has a verb of this name, which ours must then not hide. */
export function hasVerb(context: Context, name: string): boolean {
  return new RegExp(`^\\s*${name}\\)`, 'm').test(readSibling(context, 'fm-control.sh'));
}

/** The script gets our streams and signals. Its shim line sees who the parent is, and stands aside. */
export function handOver(context: Context, script: string, argv: readonly string[]): Promise<number> {
  const env = { ...context.env, ...handedOver(context) };
  return runInForeground({ ...context, env }, [`${checkoutBin(context)}/${script}`, ...argv], () => {});
}

export async function isNativeSpawn(
  context: Context,
  harness: string | undefined,
  backend: string | undefined,
): Promise<boolean> {
  // In herdr the checkout lays out a workspace for each task, and keeps a journal of it.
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
  if (!canInstallHooks(context, name)) return false;
  const executable = await findExecutable(context, harness, context.env);
  return executable === undefined || (await releaseProblem(context, harness, executable)) === undefined;
}

/** The checkout's control first copies the outcome of a model switch into the record. */
function isSwitchingModel({ disk, home }: Context, { id }: Task): boolean {
  const names = disk.list(join(home.state, `${id}.omp-doorbell-ready.requests`));
  return names.some((name) => /^model-switch\..+\.ack\.json$/.test(name));
}

/** FirstMate's guard warns of a crew that nobody is watching. It never refuses. */
export async function readGuardWarning(context: Context): Promise<string> {
  if (context.env.FM_SPAWN_NO_GUARD) return '';
  const { stdout, stderr } = await runSibling(context, 'fm-guard.sh', [], { timeoutMs: 30_000 });
  return stdout + stderr;
}
