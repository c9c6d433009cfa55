// Where a tool that changes a branch does its work: any Git worktree, which may be a task's.
import { isAbsolute, resolve } from 'node:path';
import { Locks } from '../custody/locks.ts';
import { worktreeLock } from '../custody/repository.ts';
import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import type { System } from '../system/system.ts';
import { type CustodyRequest, type TrackChild, withCustody } from '../task/custody.ts';
import { type Context, openHome } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import { findTask, isLocalWorker, listTaskIds, loadTask, type Task } from '../task/task.ts';

export interface Workplace extends System {
  readonly repository: Repository;
  /** The same object as the owner's `context.locks`, so that one order covers both. */
  readonly locks: Locks;
  /** Undefined for a worktree that belongs to no task. */
  readonly owner: Owner | undefined;
}

export interface Owner {
  readonly context: Context;
  readonly task: Task;
  /** The task's pull request, if it has recorded one. */
  readonly pr: string | undefined;
}

export interface Whereabouts {
  readonly directory?: string;
  readonly task?: string;
}

/** A directory that is a task's worktree in the current home gets that task's protection, asked for or not. */
export async function openWorkplace(system: System, { directory, task }: Whereabouts): Promise<Workplace> {
  if (directory !== undefined && task !== undefined)
    throw new Refusal('bad-usage', 'give -C or --task, not both');
  const named = task === undefined ? undefined : namedOwner(openHome(system), task);
  const path = named?.task.worktree ?? resolve(system.cwd, directory ?? '.');
  const repository = await system.git.locate(path);
  if (repository === undefined)
    throw new Refusal('not-a-worktree', `${path} is not in a Git worktree; name one with -C`);
  const hasHome = system.env.FM_HOME || system.env.FM_CUSTODY_CHECKOUT;
  const owner = named ?? (hasHome ? ownerIn(openHome(system), repository) : undefined);
  return { ...system, repository, owner, locks: owner?.context.locks ?? new Locks(system) };
}

function namedOwner(context: Context, id: string): Owner {
  return ownerOf(context, loadTask(context, id));
}

function ownerOf(context: Context, task: Task): Owner {
  return { context, task, pr: metaValue(task.meta, 'pr') || undefined };
}

/** A record that does not say where its task works may be this worktree's, unless a sound one claims that. */
export function ownerIn(context: Context, { topLevel }: Repository): Owner | undefined {
  const records = listTaskIds(context).flatMap((id) => findPlacedTask(context, id) ?? []);
  const [task, rival] = records.flatMap((record) =>
    record instanceof Refusal || context.disk.realPath(record.worktree) !== topLevel ? [] : record,
  );
  if (task && rival) {
    const problem = `tasks ${task.id} and ${rival.id} both name the worktree ${topLevel}`;
    throw new Refusal('worktree-shared', `${problem}; choose one with --task`);
  }
  if (task) return ownerOf(context, task);
  const damage = records.find((record) => record instanceof Refusal);
  if (damage === undefined) return undefined;
  const remedy = `${topLevel} may be that task's worktree, so nothing was changed; mend the record`;
  throw new Refusal('record-damaged', `${damage.message}; ${remedy}`);
}

/** Undefined for a record that has gone, or is of a kind that has no worktree. */
function findPlacedTask(context: Context, id: string): Task | Refusal | undefined {
  try {
    const task = findTask(context, id);
    if (task === undefined || isAbsolute(task.worktree)) return task;
    return isLocalWorker(task) ? loadTask(context, id) : undefined;
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** Does the work as the worktree's only writer, with the task's custody if it has a task. */
export function withWorkplace<T>(
  { disk, locks, repository, owner }: Workplace,
  request: Omit<CustodyRequest, 'id'>,
  work: (track: TrackChild) => Promise<T>,
): Promise<T> {
  const locked = (track: TrackChild): Promise<T> =>
    locks.with(worktreeLock(disk, repository, request.waitMs), () => work(track));
  return owner ? withCustody(owner.context, { ...request, id: owner.task.id }, locked) : locked(() => {});
}
