import { relative } from 'node:path';
import { applyEdits, openCheckout, planInstall } from '../../firstmate/install/install.ts';
import type { System } from '../../system/system.ts';
import { print, printJson } from '../output.ts';
import { type Arguments, defineVerb } from '../verb.ts';
import { installResultSchema } from './install.schema.ts';

export const INSTALL_OPTIONS = {
  'dry-run': { type: 'flag', describe: 'List what would change, and change nothing' },
} as const;

export const install = defineVerb({
  name: 'install',
  words: '<checkout>',
  summary:
    "Put our watcher, spawn and control behind a FirstMate checkout's scripts. Its crew may be running.",
  options: INSTALL_OPTIONS,
  examples: [['fm-custody install ~/firstmate', 'Run it again after you upgrade or move fm-custody']],
  run: (args, system) => editCheckout(system, args, planInstall, 'installed'),
});

export async function editCheckout(
  system: System,
  { words: [given = ''], options }: Arguments<typeof INSTALL_OPTIONS>,
  plan: typeof planInstall,
  result: string,
): Promise<void> {
  const checkout = await openCheckout(system, given);
  const planned = await plan(system, checkout);
  const dryRun = options['dry-run'];
  if (!dryRun) await applyEdits(system, checkout, planned);
  const edits = planned.map(({ action, path }) => ({ action, path: relative(checkout.path, path) }));
  if (options.json)
    return printJson(installResultSchema, { checkout: checkout.path, dry_run: dryRun, edits });
  for (const { action, path } of edits) print(`${action.padEnd(6)} ${path}`);
  if (edits.length === 0) print(`already ${result}: ${checkout.path}`);
  else print(dryRun ? 'dry run: nothing was changed' : `${result}: ${checkout.path}`);
}
