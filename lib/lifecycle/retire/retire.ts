// Ending a task of a home that stands alone. It is cleared twice: first so that a refusal costs no worker,
// and again under every lock once the worker is gone, because only that answer cannot change.
import { join } from 'node:path';
import { checkCustody } from '../../claims/claims.ts';
import { readSlot, returnSlot } from '../../claims/treehouse.ts';
import { probeWorktree, readLeaseId } from '../../claims/worktree.ts';
import type { LockSpec } from '../../custody/locks.ts';
import { check, firstObstacle } from '../../custody/probe.ts';
import { repositoryLock, worktreeLock } from '../../custody/repository.ts';
import { listPending } from '../../inbox/records.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { findRepository } from '../../system/git.ts';
import type { Reason, RefusalKind } from '../../system/reasons.ts';
import { newArchivePath, pruneArchive } from '../../task/archive.ts';
import { isReserved, probeNoHold } from '../../task/custody.ts';
import type { Context } from '../../task/home.ts';
import { controlLock, custodyLock, doorbellLock, metaLock, spawnLock } from '../../task/locks.ts';
import { metaLines, metaValue } from '../../task/meta.ts';
import { loadTask, publishRecord, realWorktree, type Task } from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { mayBeAtWork, readActivity } from '../../worker/activity.ts';
import { type Agent, isGone, lookAtAgent } from '../../worker/agent.ts';
import { scanWriters } from '../../worker/family.ts';
import { closePane } from '../../worker/keeper.ts';
import type { Other } from '../../worker/record.schema.ts';
import { familyOf, probeNoWriter } from '../../worker/stop.ts';
import { exitWorker } from '../relaunch/by-hand.ts';
import { requireLocalWorker } from '../relaunch/preflight.ts';
import { judgeLandings, type Landing } from './landed.ts';
import { archiveIgnored, findRegistration, findTips, findUnsaved } from './work.ts';

export interface Retired {
  readonly archive: string;
  /** Refs that hold commits which the main line does not have under their own ids. */
  readonly kept: string[];
  /** Why its window could not be closed, if it could not. */
  readonly windowProblem?: string;
  /** What its worker had started besides the agent. */
  readonly others?: readonly Other[];
}

const LOCK_WAIT_MS = 10_000;

export async function retireTask(context: Context, task: Task, options: RetireOptions): Promise<Retired> {
  const { id } = task;
  requireStandalone(context, task);
  const agent = await lookAtAgent(context, task);
  if (agent.state === 'alive' && mayBeAtWork(readActivity(context, task))) {
    const remedy = `wait, or end it with \`fm-control ${id} exit\``;
    throw refuse(task, 'worker-busy', `its worker may be in a turn; ${remedy}`, 'later');
  }
  if ((await clearForRetirement(context, task, options)).ownsWorktree)
    await requireNoVisitor(context, task, agent);
  const { others } = await exitWorker(context, id);
  const retired = await context.locks
    .with(locksFor(context, task), () => removeTask(context, loadTask(context, id), options))
    .catch((error) => {
      if (!(error instanceof Refusal) || agent.state !== 'alive') throw error;
      throw new Refusal(error.code, `${error.message} (its worker has been ended)`, error.kind);
    });
  pruneArchive(context);
  // Last, since we may be running in it.
  const closing = agent.pane && closePane(context, agent.pane, agent.state === 'alive');
  return { ...retired, others, windowProblem: await closing?.catch(messageOf) };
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
async function requireNoVisitor(context: Context, task: Task, agent: Agent): Promise<void> {
  const { processes } = context;
  if (!readSlot(context, realWorktree(context, task))) return;
  const terminal = agent.pane && processes.get(agent.pane.pid)?.terminal;
  const { visitors } = await scanWriters(context, task, familyOf(context, task, agent));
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
  if (clearance.ownsWorktree) await requireNoVisitor(context, task, agent);

  const archive = newArchivePath(context, task.id);
  const kept = await keepCommits(context, task, clearance);
  await removeWorktree(context, task, clearance, archive);
  await removeBranch(context, task, clearance);
  noteEvents(context, task.id, { kind: 'control', text: ['the task was retired', ...kept].join('; kept ') });
  archiveState(context, task.id, archive);
  return { archive, kept };
}

// Everything that can refuse a retirement. It changes nothing of the task's.

interface Clearance {
  /** The worktree is there, and is this task's to remove. */
  readonly ownsWorktree: boolean;
  readonly landings: readonly Landing[];
}

export interface RetireOptions {
  /** Commits that have not landed are no obstacle. They are kept under a ref. */
  readonly keepUnlanded: boolean;
}

/** Put in the task's record before a pooled worktree is given back, after which it may be anyone's. */
const RETURNED_KEY = 'worktree_returned';

async function clearForRetirement(context: Context, task: Task, options: RetireOptions): Promise<Clearance> {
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

function refuse({ id }: Task, code: Reason, cause: string, kind?: RefusalKind): Refusal {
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

// The effects of a retirement. Each may be repeated, and the task's record goes last, so a rerun finishes one.

const REMOVAL_MS = 600_000;
// What follows `<id>.` in a task's own files. Any other name with a dot belongs to a task whose id starts alike.
const OWN_ENTRY = /^([^.]+|\w+-ext\.ts|check\.sh|control-relaunch\.(meta-prior|brief-prior|note))$/;

/** Commits that the main line does not have under their own ids get a ref, so that no judgement can lose one. */
async function keepCommits({ git }: Context, task: Task, { landings }: Clearance): Promise<string[]> {
  const refs: string[] = [];
  for (const { commit } of landings.filter(({ how }) => how !== 'merged')) {
    const ref = `refs/fm/retired/${task.id}/${commit.slice(0, 12)}`;
    await git.output(task.project, ['update-ref', ref, commit]);
    refs.push(ref);
  }
  return refs;
}

async function removeWorktree(
  context: Context,
  task: Task,
  { ownsWorktree }: Clearance,
  archive: string,
): Promise<void> {
  const { disk, git } = context;
  const path = disk.realPath(task.worktree);
  if (path !== undefined && !ownsWorktree) return;
  if (path !== undefined) {
    const slot = readSlot(context, path);
    await archiveIgnored(context, path, archive, { isSlot: slot !== undefined });
    if (slot) return releaseSlot(context, task, slot.problem === undefined ? slot.value.path : path);
  }
  if (await findRegistration(context, task))
    await git.output(task.project, ['worktree', 'remove', '--force', '--force', task.worktree], {
      timeoutMs: REMOVAL_MS,
    });
}

/** Only at a commit that was judged, and never from under another worktree. */
async function removeBranch({ git }: Context, { id, project }: Task, { landings }: Clearance): Promise<void> {
  const ref = `refs/heads/fm/${id}`;
  const found = await git.output(project, ['for-each-ref', '--format=%(objectname)%(worktreepath)', ref]);
  if (landings.some(({ commit }) => commit === found))
    await git.output(project, ['update-ref', '-d', ref, found]);
}

function archiveState({ disk, home }: Context, id: string, archive: string): void {
  const entries = disk
    .list(home.state)
    .flatMap((name) => (name.startsWith(`${id}.`) ? name.slice(id.length + 1) : []))
    .filter((entry) => entry !== 'meta' && OWN_ENTRY.test(entry));
  disk.makeDirectory(archive);
  for (const entry of [...entries, 'meta'])
    disk.rename(join(home.state, `${id}.${entry}`), join(archive, entry));
}

async function releaseSlot(context: Context, task: Task, path: string): Promise<void> {
  await context.git.output(path, ['checkout', '--quiet', '--detach']);
  publishRecord(context, task.id, [...task.meta, ...metaLines({ [RETURNED_KEY]: '1' })]);
  await returnSlot(context, task.project, path);
}
