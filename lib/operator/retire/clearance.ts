// Everything that can refuse a retirement. It changes nothing of the task's.

import { checkCustody } from '../../claims/claims.ts';
import { probeWorktree, readLeaseId } from '../../claims/worktree.ts';
import { check, firstObstacle } from '../../custody/probe.ts';
import { listPending } from '../../inbox/records.ts';
import { Refusal, type RefusalKind } from '../../system/errors.ts';
import { isReserved, probeNoHold } from '../../task/custody.ts';
import type { Context } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import type { Task } from '../../task/task.ts';
import { judgeLandings, type Landing } from './landed.ts';
import { findTips, findUnsaved } from './work.ts';

export interface Clearance {
  /** The worktree is there, and is this task's to remove. */
  readonly ownsWorktree: boolean;
  readonly landings: readonly Landing[];
}

export interface RetireOptions {
  /** Commits that have not landed are no obstacle. They are kept under a ref. */
  readonly keepUnlanded: boolean;
}

/** Put in the task's record before a pooled worktree is given back, after which it may be anyone's. */
export const RETURNED_KEY = 'worktree_returned';

export async function clearForRetirement(
  context: Context,
  task: Task,
  options: RetireOptions,
): Promise<Clearance> {
  const { id } = task;
  const [pending] = listPending(context, id);
  if (pending) {
    const remedy = `let the worker handle it, or withdraw it with \`fm-task-inbox ack ${id} ${pending.seq}\``;
    throw refuse(task, 'instruction-pending', `the instruction ${pending.name} still waits; ${remedy}`);
  }
  if (isReserved(context, id))
    throw refuse(
      task,
      'relaunch-open',
      `a relaunch is open; \`fm-control ${id} recover\` finishes it`,
      'later',
    );
  const ownsWorktree = await requireOwnWorktree(context, task);
  await requireFreeCustody(context, task, ownsWorktree);

  const worktree = ownsWorktree ? await context.git.locate(task.worktree) : undefined;
  if (ownsWorktree && worktree === undefined)
    throw refuse(
      task,
      'worktree-unreadable',
      `git cannot open ${task.worktree}, so its work is unknown; mend that`,
    );
  const unsaved = worktree && (await findUnsaved(context, task, worktree));
  if (unsaved) throw refuse(task, 'work-uncommitted', unsaved);
  const landings = await judgeLandings(
    context.git,
    task.project,
    await findTips(context, task, ownsWorktree),
  );
  const unlanded = landings.find(({ how }) => how === 'unlanded');
  if (unlanded === undefined || options.keepUnlanded) return { ownsWorktree, landings };
  const commit = await context.git.output(task.project, [
    'log',
    '-1',
    '--format=%h "%s"',
    unlanded.commit,
    '--',
  ]);
  const remedy = 'merge it, or add --keep-unlanded to retire the task and keep its commits under a ref';
  throw refuse(task, 'work-unlanded', `commit ${commit} has not landed in ${task.project}; ${remedy}`);
}

export function refuse({ id }: Task, code: string, cause: string, kind?: RefusalKind): Refusal {
  return new Refusal(code, `task ${id} was not retired and nothing was removed: ${cause}`, kind);
}

async function requireOwnWorktree(context: Context, task: Task): Promise<boolean> {
  const { clock } = context;
  const binding = await check(clock, 'binding', () =>
    probeWorktree(context, task, readLeaseId(context, task)),
  );
  if (binding.answer === 'yes') return true;
  if (binding.code === 'worktree-missing' || metaValue(task.meta, RETURNED_KEY) !== '') return false;
  throw refuse(task, binding.code, binding.reason);
}

async function requireFreeCustody(context: Context, task: Task, ownsWorktree: boolean): Promise<void> {
  const checks = ownsWorktree
    ? await checkCustody(context, task)
    : [await check(context.clock, 'hold', () => probeNoHold(context, task.id))];
  // The worktree's lock is taken, not asked about, and no pipeline has to be kept out of a task that is ending.
  const obstacle = firstObstacle(checks.filter(({ name }) => name === 'hold' || name === 'pipeline'));
  if (obstacle)
    throw refuse(task, obstacle.code, obstacle.reason, obstacle.answer === 'no' ? 'later' : 'refused');
}
