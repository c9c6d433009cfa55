// dnth's fork guards the treehouse pool: with wrappers, a lock for each project, and a claim on each slot.
import { dirname, join } from 'node:path';
import type { LockSpec } from '../custody/locks.ts';
import { Refusal } from '../system/errors.ts';
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { lineageOf } from './lineage.ts';
import { callLibrary, runSibling, siblingPath } from './siblings.ts';

const CHECKOUT_MS = 600_000;
const FIND_LOCK =
  '! declare -F fm_treehouse_project_lock_path >/dev/null || fm_treehouse_project_lock_path "$1"';

/** Returns the slot's path. Unlike a hold from a pane, a lease outlives the task's window. */
export async function leaseSlot(context: Context, project: string, id: string): Promise<string> {
  const lease = ['--lease', '--lease-holder', `fm-${id}`];
  const output = siblingPath(context, 'fm-treehouse-get.sh')
    ? await runWrapper(context, project, 'fm-treehouse-get.sh', lease)
    : await runTreehouse(context, project, ['get', ...lease]);
  return output.trim().split('\n').at(-1) ?? '';
}

/** This throws away whatever is in the slot. */
export async function returnSlot(context: Context, project: string, path: string): Promise<void> {
  const args = ['return', '--force', path];
  if (lineageOf(context).claimsSlots) context.disk.remove(claimPath(path));
  if (siblingPath(context, 'fm-treehouse-command.sh'))
    await runWrapper(context, project, 'fm-treehouse-command.sh', args);
  else await runTreehouse(context, project, args);
}

/** An earlier task's claim would have teardown and recovery take the slot for that task's. */
export function claimSlot(context: Context, path: string, id: string): void {
  const { disk, home } = context;
  if (['.fm-secondmate-home', '.fm-secondmate-parent'].some((name) => disk.stat(join(path, name))))
    throw new Refusal('bad-slot', `treehouse leased ${path}, which is a secondmate's home; inspect it`);
  if (lineageOf(context).claimsSlots) disk.replace(claimPath(path), `task=${id}\nhome=${home.directory}\n`);
}

/** Teardown holds it too, so that no slot is returned between its lease and the record that names it. */
export async function poolLocks(context: Context, project: string): Promise<LockSpec[]> {
  if (!lineageOf(context).claimsSlots) return [];
  const call = { libraries: ['fm-wake-lib.sh'], script: FIND_LOCK, args: [project], timeoutMs: 30_000 };
  const path = outputOf('fm-wake-lib.sh', await callLibrary(context, call)).trim();
  return path === '' ? [] : [{ rank: 'treehouse-project', path, waitMs: 30_000 }];
}

function claimPath(slot: string): string {
  return join(dirname(slot), '.fm-slot-owner');
}

async function runWrapper(context: Context, cwd: string, name: string, args: string[]): Promise<string> {
  const env = { FM_TREEHOUSE_REJECT_SECONDMATE_MARKERS: '1' };
  return outputOf(name, await runSibling(context, name, args, { cwd, env, timeoutMs: CHECKOUT_MS }));
}

async function runTreehouse({ programs }: Context, cwd: string, args: string[]): Promise<string> {
  return outputOf('treehouse', await programs.run('treehouse', args, { cwd, timeoutMs: CHECKOUT_MS }));
}
