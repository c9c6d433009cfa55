// Leasing from a treehouse pool. dnth's fork guards it with wrappers, a lock for each project, and a claim on each slot.
import { dirname, join } from 'node:path';
import type { LockSpec } from '../custody/locks.ts';
import { Refusal } from '../system/errors.ts';
import { NO_GIT_LOCATION } from '../system/git.ts';
import { type Outcome, outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { findCheckout } from './find-checkout.ts';
import { lineageOf } from './lineage.ts';
import { callLibrary, runSibling, siblingPath } from './siblings.ts';

const CHECKOUT_MS = 600_000;
const FIND_LOCK =
  '! declare -F fm_treehouse_project_lock_path >/dev/null || fm_treehouse_project_lock_path "$1"';
const GIT_UNATTENDED = { ...NO_GIT_LOCATION, GIT_TERMINAL_PROMPT: '0' };
const INSTALL = 'install treehouse 1.8 or later (github.com/kunchenguid/treehouse)';

/** FirstMate's teardown ends a task only by returning its slot, so there nothing else will do. */
export async function usesPool(context: Context): Promise<boolean> {
  if (await context.programs.find('treehouse', context.env.PATH ?? '')) return true;
  if (findCheckout(context) === undefined) return false;
  const problem = 'treehouse is not on PATH, and fm-teardown.sh cannot end a task without it';
  throw new Refusal('treehouse-missing', `${problem}; ${INSTALL}`);
}

/** Returns the slot's path as the pool spells it. Unlike a hold from a pane, a lease outlives the task's window. */
export async function leaseSlot(
  context: Context,
  project: string,
  id: string,
  acceptedBase?: string,
): Promise<string> {
  const lease = ['--lease', '--lease-holder', `fm-${id}`];
  const base = acceptedBase === undefined ? [] : ['--accepted-local-base', acceptedBase];
  const outcome = await (siblingPath(context, 'fm-treehouse-get.sh')
    ? runWrapper(context, project, 'fm-treehouse-get.sh', [...lease, ...base])
    : runTreehouse(context, project, ['get', ...lease]));
  if (outcome.exitCode !== 0) explainRefusal(project, outcome);
  return outputOf('treehouse', outcome).trim().split('\n').at(-1) ?? '';
}

function explainRefusal(project: string, { stderr }: Outcome): void {
  if (stderr.includes('unknown flag: --lease'))
    throw new Refusal(
      'treehouse-too-old',
      `the treehouse on PATH is too old to lease a worktree; ${INSTALL}`,
    );
  if (!/all \d+ worktrees are in use/.test(stderr)) return;
  const remedy = 'end a finished task, or raise max_trees in its treehouse.toml';
  throw new Refusal(
    'pool-full',
    `the treehouse pool of ${project} has no free slot (\`treehouse status\` there says who has them); ${remedy}`,
    'later',
  );
}

/** Ends every process in the slot, and throws away its changes. treehouse knows a path only as it spelled it. */
export async function returnSlot(context: Context, project: string, path: string): Promise<void> {
  const args = ['return', '--force', path];
  if (lineageOf(context).claimsSlots) context.disk.remove(claimPath(path));
  const outcome = await (siblingPath(context, 'fm-treehouse-command.sh')
    ? runWrapper(context, project, 'fm-treehouse-command.sh', args)
    : runTreehouse(context, project, args));
  outputOf('treehouse', outcome);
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

function runWrapper(context: Context, cwd: string, name: string, args: string[]): Promise<Outcome> {
  const env = { ...GIT_UNATTENDED, FM_TREEHOUSE_REJECT_SECONDMATE_MARKERS: '1' };
  return runSibling(context, name, args, { cwd, env, timeoutMs: CHECKOUT_MS });
}

function runTreehouse({ programs }: Context, cwd: string, args: string[]): Promise<Outcome> {
  return programs.run('treehouse', args, { cwd, env: GIT_UNATTENDED, timeoutMs: CHECKOUT_MS });
}
