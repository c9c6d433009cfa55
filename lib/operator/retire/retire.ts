// Ending a task of a home that stands alone. It is cleared twice: first so that a refusal costs no worker,
// and again under every lock once the worker is gone, because only that answer cannot change.
import { readSlot } from '../../claims/treehouse.ts';
import type { LockSpec } from '../../custody/locks.ts';
import { repositoryLock, worktreeLock } from '../../custody/repository.ts';
import { exitWorker } from '../../relaunch/exit.ts';
import { requireLocalWorker } from '../../relaunch/preflight.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { findRepository } from '../../system/git-directory.ts';
import { newArchivePath, pruneArchive } from '../../task/archive.ts';
import type { Context } from '../../task/home.ts';
import { controlLock, custodyLock, doorbellLock, metaLock, spawnLock } from '../../task/locks.ts';
import { loadTask, realWorktree, type Task } from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { mayBeAtWork, readTurn } from '../../worker/activity.ts';
import { type Agent, isGone, lookAtAgent } from '../../worker/agent.ts';
import { scanWriters } from '../../worker/scan.ts';
import { familyOf, probeNoWriter } from '../../worker/writers.ts';
import { clearForRetirement, type RetireOptions, refuse } from './clearance.ts';
import { archiveState, keepCommits, removeBranch, removeWorktree } from './remove.ts';

export interface Retired {
  readonly archive: string;
  /** Refs that hold commits which the main line does not have under their own ids. */
  readonly kept: string[];
  /** Why its window could not be closed, if it could not. */
  readonly windowProblem?: string;
}

const LOCK_WAIT_MS = 10_000;

export async function retireTask(context: Context, task: Task, options: RetireOptions): Promise<Retired> {
  const { id } = task;
  requireStandalone(context, task);
  const agent = await lookAtAgent(context, task);
  if (agent.state === 'alive' && mayBeAtWork(readTurn(context, task))) {
    const remedy = `wait, or end it with \`fm-control ${id} exit\``;
    throw refuse(task, 'worker-busy', `its worker may be in a turn; ${remedy}`, 'later');
  }
  if ((await clearForRetirement(context, task, options)).ownsWorktree) requireNoVisitor(context, task, agent);
  await exitWorker(context, id);
  const retired = await context.locks
    .with(locksFor(context, task), () => removeTask(context, loadTask(context, id), options))
    .catch((error) => {
      if (!(error instanceof Refusal) || agent.state !== 'alive') throw error;
      throw new Refusal(error.code, `${error.message} (its worker has been ended)`, error.kind);
    });
  pruneArchive(context);
  // Last, since we may be running in it.
  const closing = agent.pane && context.tmux.closeWindow(agent.pane.windowId);
  return { ...retired, windowProblem: await closing?.then(() => undefined, messageOf) };
}

function requireStandalone(context: Context, task: Task): void {
  const teardown = context.host.upkeep?.teardown;
  if (teardown !== undefined)
    throw refuse(task, 'firstmate-home', `this is a FirstMate home; run \`${teardown} ${task.id}\``);
  requireLocalWorker(task);
  if (findRepository(context.disk, task.project) === undefined)
    throw refuse(task, 'project-missing', `the project ${task.project} is gone; restore it`);
}

/** Returning a slot ends every process in it, be it someone's editor. The task's own window is closing anyway. */
function requireNoVisitor(context: Context, task: Task, agent: Agent): void {
  const { processes } = context;
  if (!readSlot(context, realWorktree(context, task))) return;
  const terminal = agent.pane && processes.get(agent.pane.pid)?.terminal;
  const { visitors } = scanWriters(context, task, familyOf(context, task, agent));
  const visitor = visitors.find((each) => terminal === undefined || each.terminal !== terminal);
  if (visitor === undefined) return;
  const problem = `pid ${visitor.pid} (${visitor.name}) is in ${task.worktree}, and treehouse would end it`;
  throw refuse(task, 'slot-occupied', `${problem}; end it, or move it out`);
}

function locksFor({ disk, home }: Context, { id, worktree, project }: Task): LockSpec[] {
  const [own, shared] = [worktree, project].map((path) => findRepository(disk, path));
  return [
    // The watcher may be having a last look at the worker that we have just ended.
    { ...controlLock(home, id), waitMs: LOCK_WAIT_MS },
    spawnLock(home, id),
    custodyLock(home, id, 0),
    ...(own ? [worktreeLock(disk, own, 0)] : []),
    ...(shared ? [repositoryLock(disk, shared)] : []),
    doorbellLock(home, id, LOCK_WAIT_MS),
    metaLock(home, id),
  ];
}

async function removeTask(context: Context, task: Task, options: RetireOptions): Promise<Retired> {
  const agent = await lookAtAgent(context, task);
  if (!isGone(agent)) throw refuse(task, 'worker-replaced', `a worker is there again: ${agent.reason}`);
  const clearance = await clearForRetirement(context, task, options);
  const alone =
    clearance.ownsWorktree && (await probeNoWriter(context, task, familyOf(context, task, agent)));
  if (alone && alone.answer !== 'yes') throw refuse(task, alone.code, alone.reason);
  if (clearance.ownsWorktree) requireNoVisitor(context, task, agent);

  const archive = newArchivePath(context, task.id);
  const kept = await keepCommits(context, task, clearance);
  await removeWorktree(context, task, clearance, archive);
  await removeBranch(context, task, clearance);
  noteEvents(context, task.id, { kind: 'control', text: ['the task was retired', ...kept].join('; kept ') });
  archiveState(context, task.id, archive);
  return { archive, kept };
}
