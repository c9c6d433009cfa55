// Asks every source that can have custody of a task. It changes nothing.
import { readHolder } from '../custody/owner-lock.ts';
import { type Check, check, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { worktreeLockPath } from '../custody/repository.ts';
import { probeNoHold } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import { findGate, readBranch, type TaskBranch } from './gate.ts';
import { probePipeline } from './pipeline.ts';
import { probeReservation } from './reservation.ts';

/** The answers are final only while the caller's reservations are on disk. */
export function checkCustody(context: Context, task: Task): Promise<Check[]> {
  const { clock } = context;
  const gated = findGatedBranch(context, task);
  return Promise.all([
    check(clock, 'hold', () => probeNoHold(context, task.id)),
    check(clock, 'worktree-lock', () => probeWorktreeLock(context, task)),
    check(clock, 'pipeline', async () => {
      const found = await gated;
      return found ? probePipeline(context, task, ...found) : probeWithoutGate(task);
    }),
    check(clock, 'reservation', async () => {
      const found = await gated;
      return found
        ? probeReservation(context, task, ...found)
        : yes('exclusive: there is no gate to push to');
    }),
  ]);
}

async function findGatedBranch(context: Context, task: Task): Promise<[string, TaskBranch] | undefined> {
  const gate = await findGate(context, task.worktree);
  return gate === undefined ? undefined : [gate, await readBranch(context, task)];
}

async function probeWorktreeLock(context: Context, { worktree }: Task): Promise<Probe> {
  const repository = await context.git.locate(worktree);
  if (repository === undefined)
    return unknown('worktree-missing', `${worktree} is not a git worktree; restore it`);
  const holder = readHolder(context, worktreeLockPath(repository));
  if (!holder?.alive) return yes('no tool is changing the worktree');
  const who = holder.pid === undefined ? 'a tool' : `pid ${holder.pid}`;
  return no('custody-held', `${who} is changing the branch in ${worktree}; wait for it to end`);
}

function probeWithoutGate({ meta, project }: Task): Probe {
  if (metaValue(meta, 'mode').toLowerCase() !== 'no-mistakes')
    return yes('the project does not use no-mistakes');
  const problem = `the task's mode is no-mistakes, but ${project} has no no-mistakes remote`;
  return unknown('gate-missing', `${problem}; run \`no-mistakes init\` there`);
}
