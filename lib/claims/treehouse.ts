// The slots of a treehouse pool: leasing one, returning it, and asking who has it.

import { basename, dirname, join } from 'node:path';
import { findByPid } from '../custody/identity.ts';
import { no, type Probe, unknown, yes } from '../custody/probe.ts';
import { type Parsed, parseJson } from '../custody/schema.ts';
import { Refusal } from '../system/errors.ts';
import { NO_GIT_LOCATION } from '../system/git.ts';
import { readStatus } from '../system/git-status.ts';
import { ancestorsOf } from '../system/processes.ts';
import type { Outcome } from '../system/programs.ts';
import { outputOf } from '../system/programs.ts';
import { isWithin } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { metaValue, parseMeta } from '../task/meta.ts';
import { paneShells } from '../task/pane.ts';
import { realWorktree, type Task } from '../task/task.ts';
import { type PoolEntry, poolStateSchema } from './claims.schema.ts';

const SEE_POOL = 'see who has the slot with `treehouse status`';
const INSTALL = 'install treehouse 1.8 or later (github.com/kunchenguid/treehouse)';

export const TREEHOUSE_CALL = { env: { ...NO_GIT_LOCATION, GIT_TERMINAL_PROMPT: '0' }, timeoutMs: 600_000 };

export async function usesPool({ env, host, programs }: Context): Promise<boolean> {
  if (await programs.find('treehouse', env.PATH ?? '')) return true;
  if (host.upkeep === undefined) return false;
  const problem = `treehouse is not on PATH, and ${basename(host.upkeep.teardown)} cannot end a task without it`;
  throw new Refusal('treehouse-missing', `${problem}; ${INSTALL}`);
}

/** Returns the slot's path as the pool spells it. Unlike a hold from a pane, a lease outlives the task's window. */
export async function leaseSlot(
  context: Context,
  project: string,
  id: string,
  acceptedBase?: string,
): Promise<string> {
  const args = ['--lease', '--lease-holder', `fm-${id}`];
  const outcome = await (context.host.pool?.lease(context, project, args, acceptedBase) ??
    context.programs.run('treehouse', ['get', ...args], { ...TREEHOUSE_CALL, cwd: project }));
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
  );
}

/** Ends every process in the slot, and throws away its changes. treehouse knows a path only as it spelled it. */
export async function returnSlot(context: Context, project: string, path: string): Promise<void> {
  const args = ['return', '--force', path];
  context.host.pool?.claim(context, path, undefined);
  const outcome = await (context.host.pool?.giveBack(context, project, args) ??
    context.programs.run('treehouse', args, { ...TREEHOUSE_CALL, cwd: project }));
  outputOf('treehouse', outcome);
}

export function slotClaimPath(slot: string): string {
  return join(dirname(slot), '.fm-slot-owner');
}

/** Undefined if the worktree, given by its real path, is in no pool. `treehouse status` would rewrite these files. */
export function readSlot({ disk }: Context, worktree: string): Parsed<PoolEntry> | undefined {
  const path = join(dirname(dirname(worktree)), 'treehouse-state.json');
  const found = disk.stat(path);
  if (found === undefined) return undefined;
  const bytes = found.kind === 'file' ? disk.read(path) : undefined;
  const state = bytes ? parseJson(poolStateSchema, bytes) : { problem: 'it is not a regular file' };
  if (state.problem !== undefined) return { problem: `${path} cannot be read: ${state.problem}` };
  // treehouse records the path as it was configured, which may lead through a link.
  const entries = state.value.worktrees?.filter((entry) => disk.realPath(entry.path) === worktree) ?? [];
  const [value, second] = entries;
  return value && !second ? { value } : { problem: `${path} lists ${worktree} ${entries.length} times` };
}

/** Yes when the pool holds the slot for this task. */
export async function probeSlot(context: Context, task: Task, slot: Parsed<PoolEntry>): Promise<Probe> {
  if (slot.problem !== undefined) return unknown('pool-unreadable', `${slot.problem}; ${SEE_POOL}`);
  const { path, destroying, leased, lease_holder: holder, owner_pid: owner } = slot.value;
  if (destroying) return no('worktree-destroying', `treehouse is destroying ${path}; ${SEE_POOL}`);
  const claim = claimObstacle(context, task, slotClaimPath(path));
  if (claim) return claim;
  if (leased) {
    return holder === `fm-${task.id}`
      ? yes(`treehouse has leased the worktree to ${holder}`)
      : no('foreign-lease', `${path} is leased to ${holder ?? 'an unnamed holder'}; ${SEE_POOL}`);
  }
  const isHeld = owner !== undefined && findByPid(context.processes, owner);
  return isHeld ? probeHold(context, task, path, owner) : judgeUnheld(context, task, path);
}

/** FirstMate's claim can outlive a lease, so it can only speak against a task. */
function claimObstacle({ disk }: Context, { id }: Task, path: string): Probe | undefined {
  const found = disk.stat(path);
  if (found === undefined) return undefined;
  const bytes = found.kind === 'file' ? disk.read(path) : undefined;
  const claimant = bytes && metaValue(parseMeta(bytes), 'task');
  if (claimant === id) return undefined;
  return claimant
    ? no('foreign-lease', `${path} claims the slot for task ${claimant}; ${SEE_POOL}`)
    : unknown('pool-unreadable', `${path} names no task; ${SEE_POOL}`);
}

/** The hold of a `treehouse get`, which lasts as long as its subshell. */
async function probeHold(context: Context, task: Task, path: string, owner: number): Promise<Probe> {
  const { processes } = context;
  const family = [owner, ...ancestorsOf(processes, owner).map(({ pid }) => pid)];
  if (!(await paneShells(context, task)).some((pid) => family.includes(pid)))
    return no('foreign-lease', `pid ${owner} holds ${path} from outside the task's window; ${SEE_POOL}`);
  if (processes.list().some(({ parent, state }) => parent === owner && state !== 'zombie'))
    return yes(`pid ${owner} holds the worktree from the task's own pane`);
  const remedy = `if it asks in ${task.window} whether to clean the worktree, answer n to keep the work`;
  return no('slot-released', `the subshell in ${path} has ended, and treehouse is taking it back; ${remedy}`);
}

/** A person may relaunch in a `worktree-unheld`, so that is said only of a slot that no other task can have. */
async function judgeUnheld(context: Context, task: Task, path: string): Promise<Probe> {
  const { id, window } = task;
  if ((await hasOwnChanges(context, task)) || (await hasOwnShell(context, task))) {
    const remedy = `only \`fm-control ${id} relaunch\` starts a worker there`;
    return no('worktree-unheld', `${path} has no lease and no hold from the task's pane, so ${remedy}`);
  }
  const remedy = `if it still holds this task's work, open the ${task.backend} window ${window} in it, then relaunch`;
  return no('slot-released', `${path} is back in its pool, where any task may take it; ${remedy}`);
}

/** treehouse detaches HEAD whenever it hands a slot out, and never hands out one that has changes. */
async function hasOwnChanges({ git }: Context, { id, worktree }: Task): Promise<boolean> {
  const { branch, changes } = await readStatus(git.output, worktree);
  return branch === `fm/${id}` && changes.length > 0;
}

/** Nor does it hand out one that a process is in. */
async function hasOwnShell(context: Context, task: Task): Promise<boolean> {
  const worktree = realWorktree(context, task);
  const shells = context.processes.inspect(await paneShells(context, task), worktree);
  return [...shells.values()].some(({ directory }) => isWithin(worktree, directory));
}
