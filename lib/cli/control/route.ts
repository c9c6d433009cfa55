import { Refusal } from '../../system/errors.ts';
import type { System } from '../../system/system.ts';
import type { Context } from '../../task/home.ts';
import { type CheckoutCommands, findNamedTask, readCommand, route } from '../route.ts';
import type { Verb } from '../verb.ts';
import type { RELAUNCH_OPTIONS } from './relaunch.ts';

const FIRSTMATE_VERBS = ['interrupt', 'exit', 'relaunch'];

export function routeControl(
  system: System,
  argv: readonly string[],
  verb: Verb | undefined,
): Promise<number | undefined> {
  return route(system, 'fm-control.sh', argv, (context, checkout) => {
    // As in FirstMate, the same id may be another task in another home, so control has no default one.
    if (!system.env.FM_HOME && argv.length > 1 && verb?.name !== 'stall-hook') {
      const reason = 'fm-control refuses to resolve a task without an explicit firstmate home';
      throw new Refusal('home-not-set', `FM_HOME is not set; ${reason}`, 'fault');
    }
    if (verb === undefined) return argv.length < 2;
    return !FIRSTMATE_VERBS.includes(verb.name) || isNative(context, checkout, verb, argv.toSpliced(1, 1));
  });
}

function isNative(
  context: Context,
  checkout: CheckoutCommands,
  verb: Verb,
  argv: readonly string[],
): boolean | Promise<boolean> {
  const command = readCommand<typeof RELAUNCH_OPTIONS>(verb, argv);
  if (command?.words.length !== 1) return false;
  const task = findNamedTask(context, command.words[0]);
  if (task === undefined) return true;
  return verb.name === 'relaunch'
    ? checkout.isNativeRelaunch(context, task, command.options.harness)
    : checkout.isNativeTask(context, task);
}
