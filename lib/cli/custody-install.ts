// The verbs of fm-custody that put it into a FirstMate checkout, and take it out again.

import { join, relative, resolve } from 'node:path';
import { proveAuthority } from '../claims/authority.ts';
import type { Edit } from '../firstmate/install/edit.ts';
import type { Checkout } from '../firstmate/install/install.ts';
import type { Unknowns } from '../firstmate/install/replace.ts';
import { messageOf } from '../system/errors.ts';
import type { Environment, System } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import { openHome } from '../task/home.ts';
import { parseAction } from './input.ts';
import { installResultSchema } from './output.schema.ts';
import { diagnose, print, printJson } from './output.ts';
import { defineVerb } from './verb.ts';

const DRY_RUN = { type: 'flag', describe: 'List what would change, and change nothing' } as const;

export const install = defineVerb({
  name: 'install',
  words: '<checkout>',
  summary: 'Add recovery to a FirstMate checkout. Its crew may be running.',
  options: {
    'dry-run': DRY_RUN,
    replace: { type: 'flag', describe: 'Run our watcher, spawn and control even if we do not know its own' },
  },
  examples: [
    ['fm-custody install ~/firstmate', 'Run it again after you upgrade or move fm-custody'],
    ['fm-custody install ~/firstmate --replace --dry-run', 'See what replacing its scripts would lose'],
  ],
  async run({ words: [given = ''], options }, system): Promise<void> {
    const installer = await import('../firstmate/install/install.ts');
    const { describeMode, judgeContent } = await import('../firstmate/mode.ts');
    const { accept, findUnknowns } = await import('../firstmate/install/replace.ts');
    const { registerCheck } = await import('../firstmate/beside/check.ts');
    const checkout = await installer.openCheckout(system, given);
    const [context] = await homesOf(system, checkout);
    const { home } = context;
    const unknown = options.replace ? findUnknowns(system, checkout.path) : undefined;
    if (unknown && !options.json) printUnknowns(unknown);
    const mode = unknown
      ? accept(system, checkout.path, home.config, unknown)
      : judgeContent(system, checkout.path, home.config);
    const unused = mode.name === 'replacing' ? installer.planCheckRemoval(system, [home.state]) : [];
    const edits = [...(await installer.planInstall(system, checkout, mode)), ...unused];
    if (!options['dry-run']) {
      await installer.applyEdits(system, checkout, edits);
      // A watcher that is running has already passed the shim, which does this for each later one.
      if (mode.name === 'beside')
        await registerCheck(context).catch((error) => diagnose('warning', messageOf(error)));
    }
    report('install', checkout, edits, options, {
      mode: mode.name,
      reason: mode.reason,
      ...(unknown && { unknown }),
    });
    if (!options.json) print(describeMode(mode));
  },
});

export const uninstall = defineVerb({
  name: 'uninstall',
  words: '<checkout>',
  summary: 'Give a FirstMate checkout its own scripts back, byte for byte. Its workers carry on.',
  options: { 'dry-run': DRY_RUN },
  async run({ words: [given = ''], options }, system): Promise<void> {
    const installer = await import('../firstmate/install/install.ts');
    const checkout = await installer.openCheckout(system, given);
    const states = (await homesOf(system, checkout)).map(({ home }) => home.state);
    const own = installer.planCheckRemoval(system, states);
    const edits = [...(await installer.planUninstall(system, checkout)), ...own];
    if (!options['dry-run']) await installer.applyEdits(system, checkout, edits);
    report('uninstall', checkout, edits, options, {});
  },
});

/** The homes that the checkout's scripts work on: FM_HOME, unless that is another checkout, and its own. */
async function homesOf(system: System, { path }: Checkout): Promise<[Context, ...Context[]]> {
  const { BESIDE_FIRSTMATE: host } = await import('../firstmate/host.ts');
  const open = (env: Environment): Context =>
    openHome({ ...system, env: { ...env, FM_CUSTODY_CHECKOUT: path }, host });
  const { cwd, disk, env } = system;
  const named = env.FM_HOME && disk.realPath(resolve(cwd, env.FM_HOME));
  const isItsHome = named && (named === path || !disk.stat(join(named, 'bin/fm-watch.sh')));
  return isItsHome ? [open(env), open({})] : [open({})];
}

function printUnknowns({ config, settings, scripts }: Unknowns): void {
  const groups = { 'files in config/': config, settings, scripts };
  for (const [what, names] of Object.entries(groups))
    if (names.length > 0) print(`${what} that its scripts use, and ours do not: ${names.join(' ')}`);
}

function report(
  action: 'install' | 'uninstall',
  checkout: Checkout,
  planned: readonly Edit[],
  { json, 'dry-run': dryRun }: { json: boolean; 'dry-run': boolean },
  more: { mode?: 'beside' | 'replacing'; reason?: string; unknown?: Unknowns },
): void {
  const edits = planned.map(({ action, path }) => ({ action, path: relative(checkout.path, path) }));
  if (json) {
    printJson(installResultSchema, { checkout: checkout.path, dry_run: dryRun, ...more, edits });
    return;
  }
  for (const { action, path } of edits) print(`${action.padEnd(6)} ${path}`);
  if (edits.length === 0) print(`already ${action}ed: ${checkout.path}`);
  else print(dryRun ? 'dry run: nothing was changed' : `${action}ed: ${checkout.path}`);
}

export const beside = defineVerb({
  name: 'beside',
  words: '<start|run>',
  summary: "Recover workers beside a checkout's own watcher. Its shim and our registered check run this.",
  options: { 'on-behalf': { type: 'text', describe: 'Set by start, to hand on its authority' } },
  async run({ words: [given = ''], options }, system): Promise<void> {
    const action = parseAction(given, ['start', 'run']);
    const context = openHome(system);
    if (!context.host.watcher) return;
    const { runPass, startPass } = await import('../firstmate/beside/pass.ts');
    const authority = proveAuthority(context, options['on-behalf']);
    await (action === 'start' ? startPass(context, authority) : runPass(context, authority, 'until-idle'));
  },
});
