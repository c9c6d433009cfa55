// Who may change a home's tasks: the guards before every command that does, and the stricter proof that this
// process may replace a worker without being asked to.

import { join, resolve } from 'node:path';
import type { Identity } from '../custody/identity.ts';
import { findByPid, identityOf } from '../custody/identity.ts';
import type { Probe } from '../custody/probe.ts';
import { no, unknown, yes } from '../custody/probe.ts';
import { RecordFile } from '../custody/record.ts';
import { timestamp } from '../system/clock.ts';
import { readLine } from '../system/disk.ts';
import { messageOf, Refusal, unless } from '../system/errors.ts';
import { findGitDirectory } from '../system/git.ts';
import { ancestorsOf } from '../system/processes.ts';
import type { System } from '../system/system.ts';
import { sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { leaseCommandLock } from '../task/locks.ts';
import type { Grant } from './claims.schema.ts';
import { grantSchema } from './claims.schema.ts';

export interface Authority {
  /** The live process that held the home's lock. */
  readonly holder: Identity | null;
  /** We, or the watcher that started us, descend from it. */
  readonly descends: boolean;
  readonly proof: Probe;
}

type Caller = Pick<System, 'env' | 'cwd' | 'disk'>;

export type GuardedAction = 'spawn' | 'relaunch' | 'control' | 'send';

type Actor = 'main' | 'branch';

/** A lease binds only while the session that took it still holds the home, which a damaged lock leaves unknown. */
type Lease = 'absent' | 'stale' | 'malformed' | 'unknown' | Actor;

const INSIDE_GATE = /\/\.no-mistakes\/repos\/.+\.git(\/|$)/;

/** One argument that hands a proven descent to a child which may be reparented before it can look. */
export function delegate({ holder, descends }: Authority): string {
  return holder && descends ? tokenFor(holder) : 'none';
}

/** The recheck before each effect. Descent carries over only while the same process holds the home. */
export function probeAuthority(context: Context, id: string, authority: Authority): Probe {
  const { proof } = proveAuthority(context, delegate(authority));
  if (proof.answer !== 'yes') return proof;
  const lease = readLease(context, id);
  if (lease === 'branch') {
    const remedy = `recovery goes on once that actor runs \`fm-lease.sh release ${id}\``;
    return no('task-leased', `task ${id} is leased to the branch supervision actor; ${remedy}`);
  }
  if (lease !== 'malformed' && lease !== 'unknown') return proof;
  return unknown('lease-unreadable', `${leasePath(context, id)} is not a lease; remove it`);
}

export function grantUnattended(context: Context): void {
  grantFile(context).write({ version: 1, since: timestamp(context.clock) });
}

/** A damaged grant grants nothing. */
export function readUnattendedGrant(context: Context): Grant | undefined {
  return grantFile(context).readIfSound();
}

export function revokeUnattended(context: Context): void {
  grantFile(context).remove();
}

/** Call it at the start, while our ancestry is still whole. A lack of authority is recorded, not thrown. */
export function proveAuthority(context: Context, delegation?: string): Authority {
  const lacking = (proof: Probe): Authority => ({ holder: null, descends: false, proof });
  try {
    const obstacle = callerObstacle(context);
    if (obstacle) return lacking(obstacle);
    const holder = readSessionHolder(context);
    if (holder === null) return { holder, descends: false, proof: yes('no live session holds the home') };
    if (holder !== 'unreadable') return proveUnder(context, holder, delegation);
    const remedy = 'remove it if no supervisor is running';
    return lacking(unknown('home-lock-unreadable', `${sessionLockPath(context)} holds no pid; ${remedy}`));
  } catch (error) {
    return lacking(unknown('authority-unknown', messageOf(error)));
  }
}

function callerObstacle(context: Context): Probe | undefined {
  const { FM_TASK_ID: task, FM_SUPERVISION_ACTOR: actor } = context.env;
  const sign = gateAgentSign(context);
  const remedy = "run this from the supervisor's session";
  if (sign !== undefined) return no('gate-agent', sign);
  if (task) return no('caller-is-worker', `the caller is the worker of task ${task} (FM_TASK_ID); ${remedy}`);
  if (!actor || actor === 'main') return undefined;
  return no('not-main-actor', `FM_SUPERVISION_ACTOR is ${actor}, and only main recovers workers; ${remedy}`);
}

function proveUnder(context: Context, holder: Identity, delegation: string | undefined): Authority {
  const { processes } = context;
  const descends =
    delegation === tokenFor(holder) ||
    holder.pid === processes.self ||
    ancestorsOf(processes, processes.self).some(({ pid }) => pid === holder.pid);
  const held = `pid ${holder.pid} holds the home`;
  if (descends) return { holder, descends, proof: yes(`${held}, and this process descends from it`) };
  if (readUnattendedGrant(context))
    return { holder, descends, proof: yes(`${held}, and the operator has granted unattended recovery`) };
  const remedy = 'run this from that session, or grant unattended recovery with `fm-custody service`';
  return { holder, descends, proof: no('home-held', `${held} (${sessionLockPath(context)}); ${remedy}`) };
}

function tokenFor({ pid, start, boot }: Identity): string {
  return sha256(`${pid}\n${start}\n${boot}`).slice(0, 32);
}

export function grantFile({ disk, home }: Context): RecordFile<Grant> {
  return new RecordFile(disk, join(home.state, '.unattended-grant.json'), grantSchema);
}

export async function refuseGateAgent(caller: Caller): Promise<void> {
  // FirstMate's own test suite runs inside a gate, and sets this for the commands that it starts.
  const sign = caller.env.FM_GATE_REFUSE_BYPASS === '1' ? undefined : gateAgentSign(caller);
  if (sign !== undefined) throw new Refusal('gate-agent', sign);
}

/** What shows that the caller is an agent of a no-mistakes pipeline, if anything does. */
function gateAgentSign({ env, cwd, disk }: Caller): string | undefined {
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
    throw new Refusal('bad-actor', `FM_SUPERVISION_ACTOR is ${given}; set it to main or branch`);
  }
  if (actor === 'main' || action === 'control' || action === 'send') return actor;
  throw new Refusal(
    'branch-actor',
    `${action} refused - the branch supervision actor starts no workers; nothing was changed, leave it to main`,
  );
}

/** True if the lease is the caller's own. One that no longer binds is removed. */
function admit(context: Context, id: string, actor: Actor, action: GuardedAction): boolean {
  const lease = readLease(context, id);
  if (lease === 'unknown') {
    const problem = `task '${id}' has a lease, and ${sessionLockPath(context)} holds no pid to judge it by`;
    const remedy = 'nothing was changed, remove that file if no supervisor is running';
    throw new Refusal('home-lock-unreadable', `${action} refused - ${problem}; ${remedy}`);
  }
  if (lease === 'stale' || lease === 'malformed') context.disk.remove(leasePath(context, id));
  else if (lease !== 'absent' && lease !== actor) {
    throw new Refusal(
      'task-leased',
      `${action} refused - task '${id}' is leased to the ${lease} supervision actor (state/.lease-${id}); nothing was changed, try again once it is released`,
    );
  }
  return lease === actor;
}

function sessionLockPath({ home }: Context): string {
  return join(home.state, '.lock');
}

/** Null if no live process holds the home. */
function readSessionHolder(context: Context): Identity | null | 'unreadable' {
  const { disk, processes } = context;
  const path = sessionLockPath(context);
  const found = disk.stat(path);
  if (found === undefined) return null;
  const pid = found.kind === 'file' ? /^(\d{1,9})[ \t\r]*(\n|$)/.exec(readLine(disk, path))?.[1] : undefined;
  if (pid === undefined) return 'unreadable';
  const holder = findByPid(processes, Number(pid));
  return holder ? identityOf(processes, holder) : null;
}

function leasePath({ home }: Context, id: string): string {
  return join(home.state, `.lease-${id}`);
}

function readLease(context: Context, id: string): Lease {
  const path = leasePath(context, id);
  const found = context.disk.stat(path);
  if (found === undefined) return 'absent';
  const text = found.kind === 'file' ? readLine(context.disk, path) : '';
  const [, actor, pid] = /^(main|branch)\t(\d+)\t\d+$/.exec(text) ?? [];
  if (actor === undefined) return 'malformed';
  const holder = readSessionHolder(context);
  if (holder === 'unreadable') return 'unknown';
  return holder?.pid === Number(pid) ? (actor as Actor) : 'stale';
}
