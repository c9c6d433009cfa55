import { join } from 'node:path';
import { no, type Probe, unknown, yes } from '../custody/probe.ts';
import { readLine } from '../system/disk.ts';
import { messageOf } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import type { Context } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import { taskPath } from '../task/paths.ts';
import { findTask, listTaskIds, type Task } from '../task/task.ts';
import { probeSlot, readSlot } from './treehouse.ts';

/** Names one acquisition of a treehouse slot. Null for a worktree that is held in another way. */
export function readLeaseId(context: Context, task: Task): string | null {
  const worktree = context.disk.realPath(task.worktree);
  const slot = worktree === undefined ? undefined : readSlot(context, worktree);
  return slot?.value?.lease_id || null;
}

/** `leaseId` is what `readLeaseId` gave when the recovery began. Ask it through `check`: git can fail. */
export async function probeWorktree(context: Context, task: Task, leaseId: string | null): Promise<Probe> {
  const { disk, git, home } = context;
  const mend = `restore it or correct ${taskPath(home, task.id, 'meta')}`;
  const path = disk.realPath(task.worktree);
  if (path === undefined) return no('worktree-missing', `the worktree ${task.worktree} is gone; ${mend}`);
  const [worktree, project] = await Promise.all([git.locate(path), git.locate(task.project)]);
  if (worktree?.topLevel !== path)
    return no('worktree-invalid', `${task.worktree} is not the top level of a git worktree; ${mend}`);

  const slot = readSlot(context, path);
  const held = slot ? await probeSlot(context, task, slot) : probeGitLock(context, task, worktree);
  // Clones of one origin share a pool, so `treehouse get` may have given the task's pane another clone's slot.
  const isHeldFromPane = held.answer === 'yes' && slot?.value && !slot.value.leased;
  if (worktree.commonDirectory !== project?.commonDirectory && !isHeldFromPane)
    return no('worktree-foreign', `${task.worktree} does not belong to the project ${task.project}; ${mend}`);
  // A person's relaunch goes ahead in an unheld worktree, so a rival has to be named first.
  if (held.code === 'worktree-unheld') return rivalObstacle(context, task, path) ?? held;
  if (held.answer !== 'yes') return held;
  if (readLeaseId(context, task) !== leaseId) {
    const remedy = `check that it still holds the task's work, then run \`fm-control ${task.id} relaunch\``;
    return no('lease-changed', `${path} was returned and leased again; ${remedy}`);
  }
  return rivalObstacle(context, task, path) ?? held;
}

function probeGitLock({ disk }: Context, { id }: Task, { topLevel, gitDirectory }: Repository): Probe {
  const reason = readLine(disk, join(gitDirectory, 'locked'));
  if (reason === `fm-${id}`) return yes(`the git worktree is locked for fm-${id}`);
  const remedy = `if it is this task's, lock it with \`git worktree lock --reason fm-${id}\``;
  return reason === ''
    ? no('worktree-unheld', `nothing holds ${topLevel} for the task; ${remedy}`)
    : no('foreign-lease', `${topLevel} is locked for ${JSON.stringify(reason)}; ${remedy}`);
}

function rivalObstacle(context: Context, task: Task, worktree: string): Probe | undefined {
  try {
    const rival = listTaskIds(context).find((id) => id !== task.id && namesWorktree(context, id, worktree));
    if (rival === undefined) return undefined;
    const remedy = 'tear down the task that is finished, or correct its record';
    return no('worktree-shared', `task ${rival} also names the worktree ${worktree}; ${remedy}`);
  } catch (error) {
    const problem = `another task may share the worktree, as ${messageOf(error)}`;
    return unknown('worktree-claims-unknown', `${problem}; mend or remove that record`);
  }
}

function namesWorktree(context: Context, id: string, worktree: string): boolean {
  const meta = findTask(context, id)?.meta ?? [];
  if (metaValue(meta, 'remote_host') !== '') return false;
  return meta.some(({ key, value }) => key === 'worktree' && context.disk.realPath(value) === worktree);
}
