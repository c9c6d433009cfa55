import { refuseGateAgent } from '../../claims/authority.ts';
import type { System } from '../../system/system.ts';
import type { Context } from '../../task/home.ts';
import { type CheckoutCommands, findNamedTask, readCommand, route } from '../route.ts';
import { isBatch, type SPAWN_OPTIONS, type SpawnCommand } from './options.ts';
import { spawn } from './spawn.ts';

export function routeSpawn(system: System, argv: readonly string[]): Promise<number | undefined> {
  return route(system, 'fm-spawn.sh', argv, async (context, checkout) => {
    await refuseGateAgent(system);
    const command = readCommand<typeof SPAWN_OPTIONS>(spawn, argv);
    if (command === undefined) return false;
    const { words, options } = command;
    if (options.relaunch) return isOurRelaunch(context, checkout, command);
    if (words.length === 0) return true;
    const harness = options.harness ?? (isBatch(command) ? undefined : words[2]);
    return checkout.isNativeSpawn(context, harness, options.backend);
  });
}

function isOurRelaunch(
  context: Context,
  checkout: CheckoutCommands,
  command: SpawnCommand,
): boolean | Promise<boolean> {
  // A bash control that was running when we were installed finishes its own transaction.
  if (context.env.FM_CONTROL_RELAUNCH_TX) return false;
  const task = findNamedTask(context, command.words[0]);
  return task === undefined || checkout.isNativeRelaunch(context, task, command.options.harness);
}
