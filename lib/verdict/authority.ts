// Whether this process may replace a home's workers without being asked to.
import { join } from 'node:path';
import type { Identity } from '../custody/identity.ts';
import { no, type Probe, unknown, yes } from '../custody/probe.ts';
import { RecordFile } from '../custody/record.ts';
import { timestamp } from '../system/clock.ts';
import { messageOf } from '../system/errors.ts';
import { ancestorsOf } from '../system/processes.ts';
import { sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { gateAgentSign } from './caller.ts';
import { type Grant, grantSchema } from './records.schema.ts';
import { leasePath, readLease, readSessionHolder, sessionLockPath } from './session.ts';

export interface Authority {
  /** The live process that held the home's lock. */
  readonly holder: Identity | null;
  /** We, or the watcher that started us, descend from it. */
  readonly descends: boolean;
  readonly proof: Probe;
}

/** Call it at the start, while our ancestry is still whole. A lack of authority is recorded, not thrown. */
export async function proveAuthority(context: Context, delegation?: string): Promise<Authority> {
  return prove(context, delegation);
}

/** One argument that hands a proven descent to a child which may be reparented before it can look. */
export function delegate({ holder, descends }: Authority): string {
  return holder && descends ? tokenFor(holder) : 'none';
}

/** The recheck before each effect. Descent carries over only while the same process holds the home. */
export function probeAuthority(context: Context, id: string, authority: Authority): Probe {
  const { proof } = prove(context, delegate(authority));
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

function prove(context: Context, delegation: string | undefined): Authority {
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

function grantFile({ disk, home }: Context): RecordFile<Grant> {
  return new RecordFile(disk, join(home.state, '.unattended-grant.json'), grantSchema);
}
