// Keeps no-mistakes from starting a run on a task's branch while its worker is replaced.

import { dirname, join } from 'node:path';
import { findByPid } from '../custody/identity.ts';
import { no, type Probe, yes } from '../custody/probe.ts';
import { waitFor } from '../system/clock.ts';
import { readLine } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import type { Reason } from '../system/reasons.ts';
import { sha256, shellWord } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { taskRecord } from '../task/paths.ts';
import { configWord } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { branchReservationSchema } from './claims.schema.ts';
import { findGate, gateHasBranch, hookStore, readBranch, readHookState, type TaskBranch } from './gate.ts';

const PUSH_WAIT_MS = 15_000;

/** Once this returns, each push of the branch has either made its run or will be refused by the hook. */
export async function reservePipeline(context: Context, task: Task, tx: string): Promise<void> {
  const { disk, clock } = context;
  const gate = await findGate(context, task.worktree);
  if (gate === undefined) return;
  const ref = `refs/heads/${(await readBranch(context, task)).name}`;
  const record = reservationRecord(context, task.id);
  record.write({ version: 1, tx, gate, ref });
  const notice = noticePath(context, task, gate);
  disk.makeDirectory(dirname(notice));
  disk.replace(notice, `${ref}\n${record.path}\n${task.id}\n`, { durable: true });
  if (await waitFor(clock, PUSH_WAIT_MS, () => !isBeingPushed(context, gate, ref))) return;
  throw new Refusal('push-under-way', `a push of ${ref} to no-mistakes has not ended; try again`);
}

/** It needs neither the worktree nor the branch. The hook ignores a notice whose record has gone. */
export async function releasePipeline(context: Context, task: Pick<Task, 'id'>): Promise<void> {
  const record = reservationRecord(context, task.id);
  if (context.disk.stat(record.path) === undefined) return;
  const gate = record.readIfSound()?.gate;
  if (gate !== undefined) context.disk.remove(noticePath(context, task, gate));
  record.remove();
}

/** Yes when a reservation keeps every new run out, or the operator accepts that one is only detected. */
export async function probeReservation(
  context: Context,
  task: Task,
  gate: string,
  branch: TaskBranch,
): Promise<Probe> {
  const gap = await findGap(context, task, gate, branch.name);
  if (gap === undefined) return yes(`exclusive: the gate hook refuses pushes of ${branch.name}`);
  if (reservationMode(context) === 'detect')
    return yes(`detection only, as config/recovery-reservation allows: ${gap.cause}`);
  const remedy = `run \`${gap.remedy}\`, or write detect in config/recovery-reservation`;
  return no(gap.code, `a reservation would not be exclusive: ${gap.cause}; ${remedy}`);
}

export function reservationMode(context: Context): 'exclusive' | 'detect' {
  return configWord(context, 'recovery-reservation', ['exclusive', 'detect']);
}

async function findGap(
  context: Context,
  task: Task,
  gate: string,
  branch: string,
): Promise<{ code: Reason; cause: string; remedy: string } | undefined> {
  const reserved = reservationRecord(context, task.id).read()?.ref;
  if (reserved !== undefined && reserved !== `refs/heads/${branch}`) {
    const cause = `the worktree moved to ${branch} after ${reserved} was reserved`;
    return { code: 'branch-changed', cause, remedy: `fm-control ${task.id} recover` };
  }
  if (await gateHasBranch(context, gate, branch)) {
    const cause = `${branch} has had a run, and \`no-mistakes rerun\` passes no hook`;
    return { code: 'branch-rerunnable', cause, remedy: `fm-control ${task.id} relaunch` };
  }
  if (readHookState(context.disk, gate) === 'active') return undefined;
  const remedy = `fm-custody gate-hook install ${shellWord(task.project)}`;
  return { code: 'gate-hook-missing', cause: 'the no-mistakes gate does not run our hook', remedy };
}

function isBeingPushed({ disk, processes }: Context, gate: string, ref: string): boolean {
  const directory = hookStore(gate, 'pushes');
  return disk.list(directory).some((name) => {
    const receiver = /^\d+$/.test(name) ? findByPid(processes, Number(name)) : undefined;
    // Records outlive their pushes, so the pid may be someone else's by now.
    if (!receiver?.name.startsWith('git')) return false;
    return readLine(disk, join(directory, name)).split(/[ \n]/).includes(ref);
  });
}

export const reservationRecord = taskRecord(branchReservationSchema, 'recovery', 'branch.json');

/** Several homes can share one gate, and one home can be reached by several paths. */
function noticePath({ disk, home }: Context, { id }: Pick<Task, 'id'>, gate: string): string {
  return join(hookStore(gate, 'reserved'), sha256(`${disk.realPath(home.state)}\n${id}`));
}
