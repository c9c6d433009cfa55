// The guards that FirstMate puts before every command that changes a task.
import { resolve } from 'node:path';
import { Refusal, unless } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import { leaseCommandLock } from '../task/locks.ts';
import { findGitDirectory } from './git-directory.ts';
import { type Actor, leasePath, readLease, sessionLockPath } from './session.ts';

type Caller = Pick<System, 'env' | 'cwd' | 'disk'>;

export type GuardedAction = 'spawn' | 'relaunch' | 'control' | 'send';

const INSIDE_GATE = /\/\.no-mistakes\/repos\/.+\.git(\/|$)/;

export async function refuseGateAgent(caller: Caller): Promise<void> {
  // FirstMate's own test suite runs inside a gate, and sets this for the commands that it starts.
  const sign = caller.env.FM_GATE_REFUSE_BYPASS === '1' ? undefined : gateAgentSign(caller);
  if (sign !== undefined) throw new Refusal('gate-agent', sign, 'gate-agent');
}

/** What shows that the caller is an agent of a no-mistakes pipeline, if anything does. */
export function gateAgentSign({ env, cwd, disk }: Caller): string | undefined {
  const remedy = "nothing was changed, run this from the supervisor's session";
  if (env.NO_MISTAKES_GATE !== undefined)
    return `no-mistakes gate agent must not drive the fleet (NO_MISTAKES_GATE set); ${remedy}`;
  const gitDirectory = unless(['EACCES'], () =>
    env.GIT_DIR ? disk.realPath(resolve(cwd, env.GIT_DIR)) : findGitDirectory(disk, cwd),
  );
  const gate = [gitDirectory, cwd].find((path) => INSIDE_GATE.test(path ?? ''));
  return gate && `refusing fleet lifecycle from inside a no-mistakes gate worktree (${gate}); ${remedy}`;
}

/** Does the work unless the task is the other supervision actor's, or the action is not this actor's. */
export async function withLeaseGuard<T>(
  context: Context,
  id: string,
  action: GuardedAction,
  work: () => Promise<T>,
): Promise<T> {
  const actor = requireActor(context, action);
  const isExplicit = Boolean(context.env.FM_SUPERVISION_ACTOR);
  if (action === 'spawn' || (!isExplicit && readLease(context, id) === 'absent')) return work();
  const lock = await context.locks.acquire(leaseCommandLock(context.home));
  try {
    // The lock is home-wide, so it is kept only by a caller that takes part in leasing.
    if (!admit(context, id, actor, action) && !isExplicit) lock.release();
    return await work();
  } finally {
    lock.release();
  }
}

function requireActor({ env }: Context, action: GuardedAction): Actor {
  const actor = env.FM_SUPERVISION_ACTOR || 'main';
  if (actor !== 'main' && actor !== 'branch') {
    const given = JSON.stringify(actor);
    throw new Refusal('bad-actor', `FM_SUPERVISION_ACTOR is ${given}; set it to main or branch`, 'lease');
  }
  if (actor === 'main' || action === 'control' || action === 'send') return actor;
  throw new Refusal(
    'branch-actor',
    `${action} refused - the branch supervision actor starts no workers; nothing was changed, leave it to main`,
    'lease',
  );
}

/** True if the lease is the caller's own. One that no longer binds is removed. */
function admit(context: Context, id: string, actor: Actor, action: GuardedAction): boolean {
  const lease = readLease(context, id);
  if (lease === 'unknown') {
    const problem = `task '${id}' has a lease, and ${sessionLockPath(context)} holds no pid to judge it by`;
    const remedy = 'nothing was changed, remove that file if no supervisor is running';
    throw new Refusal('home-lock-unreadable', `${action} refused - ${problem}; ${remedy}`, 'lease');
  }
  if (lease === 'stale' || lease === 'malformed') context.disk.remove(leasePath(context, id));
  else if (lease !== 'absent' && lease !== actor) {
    throw new Refusal(
      'task-leased',
      `${action} refused - task '${id}' is leased to the ${lease} supervision actor (state/.lease-${id}); nothing was changed, try again once it is released`,
      'lease',
    );
  }
  return lease === actor;
}
