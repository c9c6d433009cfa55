// The one place where a home's host is chosen. FirstMate's code runs only for a home that has a checkout.
// There a command line is either ours or the checkout's, which is settled before anything is done.

import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { isReserved } from '../task/custody.ts';
import type { Context, Home } from '../task/home.ts';
import { openHome, resolveHome } from '../task/home.ts';
import type { Host } from '../task/host.ts';
import { ALONE } from '../task/host.ts';
import { findTask, isTaskId, type Task } from '../task/task.ts';
import type { Duties } from '../watch/duties.ts';
import { badOption } from './input.ts';
import { diagnose } from './output.ts';
import { type CommandLine, mentionsHelp } from './verb.ts';

/** A home that cannot be opened has no host, and the verb that needs it says what is wrong. */
export async function chooseHost(system: System): Promise<Host> {
  const home = findHome(system);
  if (home?.checkout) return (await import('../firstmate/host.ts')).hostOf(system, home);
  if (home && system.disk.stat(join(home.directory, 'bin', 'fm-teardown.sh')))
    return (await import('../firstmate/host.ts')).FIRSTMATE_WITHOUT_SHIMS;
  return ALONE;
}

export async function chooseDuties(context: Context): Promise<Duties> {
  return context.home.checkout ? (await import('../firstmate/watch/duties.ts')).dutiesOf(context) : {};
}

function findHome(system: System): Home | undefined {
  try {
    return resolveHome(system);
  } catch {
    return undefined;
  }
}

export type CheckoutCommands = typeof import('../firstmate/commands.ts');

const ONLY_OURS = /^--(json|brief)(=|$)/;

/**
 * Resolves to an exit code if the command has been dealt with, and to nothing if it is ours to run.
 * The checkout may be newer than we are, so it gets the lines of its verbs that we cannot read.
 */
export async function route(
  system: System,
  script: string,
  line: CommandLine,
  isNative: (context: Context, checkout: CheckoutCommands) => boolean | Promise<boolean>,
): Promise<number | undefined> {
  const { FM_CUSTODY_CHECKOUT: shim, FM_CUSTODY_ASKING: isAsking, FM_HOME: home } = system.env;
  const context = (shim || home) && !mentionsHelp(line.argv) ? openHome(system) : undefined;
  if (!context?.home.checkout) return isAsking ? 0 : undefined;
  const checkout = await import('../firstmate/commands.ts');
  if (context.host.relaunch) {
    const { stepAside } = await import('../firstmate/beside/step-aside.ts');
    const { text, isNews } = await stepAside(context);
    if (isNews) diagnose('notice', text);
  }
  if (await isNative(context, checkout)) return isAsking ? 0 : undefined;
  requireHandOver(context, script, line);
  return isAsking ? checkout.BASH_WANTED : checkout.handOver(context, script, line.argv);
}

export function findNamedTask(context: Context, id = ''): Task | undefined {
  return isTaskId(id) ? findTask(context, id) : undefined;
}

function requireHandOver(context: Context, script: string, { argv, problem }: CommandLine): void {
  const option = argv.find((word) => ONLY_OURS.test(word));
  if (option !== undefined)
    throw problem ?? badOption(`FirstMate's own ${script} has to do this, and it has no ${option}`);
  // The bash knows nothing of our transactions, and would start a second worker beside a successor.
  const [id = ''] = argv;
  if (findNamedTask(context, id) && isReserved(context, id)) {
    const remedy = `nothing was changed, finish it with \`fm-control.sh ${id} recover\``;
    throw new Refusal('relaunch-open', `a relaunch of task ${id} is open; ${remedy}`);
  }
}
