// Ending a task of a home that stands alone. It is cleared twice: first so that a refusal costs no worker,
// and again under every lock once the worker is gone, because only that answer cannot change.
import { basename, join } from 'node:path';
import { checkCustody } from '../../claims/claims.ts';
import { readSlot, returnSlot } from '../../claims/treehouse.ts';
import { probeWorktree, readLeaseId } from '../../claims/worktree.ts';
import type { LockSpec } from '../../custody/locks.ts';
import { check, firstObstacle } from '../../custody/probe.ts';
import { repositoryLock, worktreeLock } from '../../custody/repository.ts';
import { listPending } from '../../inbox/records.ts';
import { readLine } from '../../system/disk.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { findRepository } from '../../system/git.ts';
import type { Reason, RefusalKind } from '../../system/reasons.ts';
import { newArchivePath, pruneArchive } from '../../task/archive.ts';
import { isReserved, probeNoHold } from '../../task/custody.ts';
import type { Context } from '../../task/home.ts';
import { controlLock, custodyLock, doorbellLock, metaLock, spawnLock } from '../../task/locks.ts';
import { metaLines, metaValue } from '../../task/meta.ts';
import { taskPath } from '../../task/paths.ts';
import {
  findTask,
  isTaskId,
  loadTask,
  publishRecord,
  realWorktree,
  type Task,
  taskFrom,
} from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { acknowledgeWakes } from '../../task/wake-queue.ts';
import { mayBeAtWork, readActivity } from '../../worker/activity.ts';
import { type Agent, isGone, lookAtAgent } from '../../worker/agent.ts';
import { scanWriters } from '../../worker/family.ts';
import { closePane } from '../../worker/keeper.ts';
import type { Other } from '../../worker/record.schema.ts';
import { familyOf, probeNoWriter } from '../../worker/stop.ts';
import { exitWorker } from '../relaunch/by-hand.ts';
import { requireLocalWorker } from '../relaunch/preflight.ts';
import { journalFile } from '../spawn/journal.ts';
import { forgetMarkers, listEntries } from '../spawn/leftovers.ts';
import { settleInterrupted } from '../spawn/spawn.ts';
import { ownWorktreePath } from '../spawn/worktree.ts';
import { moveAside } from './files.ts';
import { keepObject } from './objects.ts';
import { findRegistration, type Kept, listKept, removeWorktree } from './remove.ts';
import { findTips, findUnpushed, findUnsaved, judgeLandings, type Landing } from './work.ts';

export interface Retired {
  readonly archive: string;
  readonly kept: Kept;
  /** Why its window could not be closed, if it could not. */
  readonly windowProblem?: string;
  /** What its worker had started besides the agent. */
  readonly others?: readonly Other[];
}

const LOCK_WAIT_MS = 10_000;

export async function retireTask(context: Context, recorded: Task, options: RetireOptions): Promise<Retired> {
  const task = followMove(context, recorded);
  const { id } = task;
  requireStandalone(context, task);
  const agent = await lookAtAgent(context, task);
  if (agent.state === 'alive' && mayBeAtWork(readActivity(context, task))) {
    const remedy = `wait, or end it with \`fm-control ${id} exit\``;
    throw refuse(task, 'worker-busy', `its worker may be in a turn; ${remedy}`, 'later');
  }
  if ((await clearForRetirement(context, task, options)).ownsWorktree)
    await requireNoVisitor(context, task, agent);
  const hadAgent = agent.state === 'alive';
  const { others } = await exitWorker(context, id);
  const retired = await context.locks
    .with(locksFor(context, task), () =>
      removeTask(context, followMove(context, loadTask(context, id)), options, hadAgent),
    )
    .catch((error) => {
      if (!(error instanceof Refusal) || !hadAgent) throw error;
      throw new Refusal(error.code, `${error.message} (its worker has been ended)`, error.kind);
    });
  pruneArchive(context);
  const news = [`${id}.status`, `${id}.turn-ended`, task.window, `recovery:${id}`, `alert:${id}`];
  await acknowledgeWakes(context, ({ key }) => news.includes(key));
  return { ...retired, others };
}

/** A spawn that was killed before it had a record is no task, but is ended alike. Undefined if there is none. */
export async function retireSpawn(context: Context, id: string): Promise<Retired | undefined> {
  const spawning = isTaskId(id) && !findTask(context, id) && journalFile(context, id).read();
  if (!spawning) return undefined;
  await settleInterrupted(context, id, () => {});
  context.disk.makeDirectory(spawning.archive);
  return { archive: spawning.archive, kept: listKept(context.disk, spawning.archive) };
}

/** A home that is moved takes its worktrees along, while the records and git still name the old place. */
function followMove(context: Context, task: Task): Task {
  const { disk } = context;
  const worktree = ownWorktreePath(context, task.id);
  if (disk.stat(task.worktree) || !disk.stat(worktree) || !findRepository(disk, task.project)) return task;
  const [before, now] = [task.worktree, worktree].map((path) => findRegistration(disk, task, path));
  if (now === undefined || now !== before) return task;
  return taskFrom(
    task.id,
    task.meta.flatMap((line) => (line.key === 'worktree' ? metaLines({ worktree }) : line)),
  );
}

function requireStandalone(context: Context, task: Task): void {
  const teardown = context.host.upkeep?.teardown;
  if (teardown !== undefined)
    throw refuse(task, 'firstmate-home', `this is a FirstMate home; run \`${teardown} ${task.id}\``);
  requireLocalWorker(task);
  if (findRepository(context.disk, task.project) === undefined)
    throw refuse(
      task,
      'project-missing',
      `the project ${task.project} is gone; restore it, or correct project= in ${taskPath(context.home, task.id, 'meta')}`,
    );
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

async function removeTask(
  context: Context,
  task: Task,
  options: RetireOptions,
  hadAgent: boolean,
): Promise<Retired> {
  const agent = await lookAtAgent(context, task);
  if (!isGone(agent)) throw refuse(task, 'worker-replaced', `a worker is there again: ${agent.reason}`);
  const clearance = await clearForRetirement(context, task, options);
  if (clearance.ownsWorktree) {
    const alone = await probeNoWriter(context, task, familyOf(context, task, agent));
    if (alone.answer !== 'yes') throw refuse(task, alone.code, alone.reason);
    await requireNoVisitor(context, task, agent);
  }

  const { disk } = context;
  const archive = findBegun(context, task) ?? (await begin(context, task, clearance));
  const path = realWorktree(context, task);
  const slot = clearance.ownsWorktree ? readSlot(context, path) : undefined;
  const worktree = clearance.ownsWorktree || !disk.stat(path) ? path : undefined;
  const { id, project } = task;
  await removeWorktree(context, {
    id,
    // Clones of one origin share a pool, so a slot that is held from a pane may be another clone's.
    project: slot && !findRegistration(disk, task, path) ? path : project,
    archive,
    worktree,
    isSlot: slot !== undefined,
    branch: `fm/${id}`,
  });
  if (slot) await returnSlot(context, project, slot.value?.path ?? path);
  const windowProblem = agent.pane && (await closePane(context, agent.pane, hadAgent).catch(messageOf));
  const kept = listKept(disk, archive);
  const text = ['the task was retired', ...kept.refs, ...kept.paths.slice(0, 20)].join('; kept ');
  noteEvents(context, id, { kind: 'control', text });
  archiveState(context, task, archive);
  return { archive, kept, windowProblem };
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

/** Put in the task's record before anything is removed, as `<generation>/<its name in the archive>`. */
const BEGUN_KEY = 'retiring';
/** An earlier version's word for it, of a slot. */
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
  const hasBegun = findBegun(context, task) !== undefined;
  const ownsWorktree = await requireOwnWorktree(context, task, hasBegun);
  // What is left of a half-removed worktree says nothing of the work, and is removed as safely.
  await requireFreeCustody(context, task, ownsWorktree && !hasBegun);
  if (hasBegun) return { ownsWorktree, landings: [] };

  const worktree = ownsWorktree ? await context.git.locate(task.worktree) : undefined;
  if (ownsWorktree && worktree === undefined)
    throw refuse(
      task,
      'worktree-unreadable',
      `git cannot open ${task.worktree}, so its work is unknown; mend that`,
    );
  const unsaved = worktree && (await findUnsaved(context, task, worktree));
  if (unsaved) throw refuse(task, 'work-uncommitted', unsaved);
  const unpushed = worktree && !options.keepUnlanded && (await findUnpushed(context, worktree.topLevel));
  if (unpushed) {
    const remedy = `push it from ${task.worktree}, or add --keep-unlanded to keep its repository in the archive`;
    throw refuse(
      task,
      'work-uncommitted',
      `the submodule ${unpushed} has work that is on no remote; ${remedy}`,
    );
  }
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

async function requireOwnWorktree(context: Context, task: Task, hasBegun: boolean): Promise<boolean> {
  const { clock, disk } = context;
  const path = realWorktree(context, task);
  const registered = hasBegun && findRegistration(disk, task, path);
  if (registered && readLine(disk, join(registered, 'locked')) === `fm-${task.id}`)
    return disk.stat(path) !== undefined;
  const binding = await check(clock, 'binding', () =>
    probeWorktree(context, task, readLeaseId(context, task)),
  );
  if (binding.answer === 'yes') return true;
  if (binding.code === 'worktree-missing' || hasBegun || metaValue(task.meta, RETURNED_KEY) !== '')
    return false;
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

/** The archive of a retirement that has begun. A worker that was started since has to be cleared afresh. */
function findBegun({ home }: Context, { meta, generation }: Task): string | undefined {
  const [of, name] = metaValue(meta, BEGUN_KEY).split('/');
  return name && of === generation ? join(home.state, 'archive', name) : undefined;
}

/** Commits that the main line does not have under their own ids get a ref, so that no judgement can lose one. */
async function begin(context: Context, task: Task, { landings }: Clearance): Promise<string> {
  const archive = newArchivePath(context, task.id);
  for (const { commit } of landings.filter(({ how }) => how !== 'merged'))
    await keepObject(context, { ...task, archive }, commit);
  const begun = metaLines({ [BEGUN_KEY]: `${task.generation}/${basename(archive)}` });
  publishRecord(context, task.id, [...task.meta, ...begun]);
  return archive;
}

function archiveState(context: Context, task: Task, archive: string): void {
  const { disk, home } = context;
  const entries = listEntries(context, task.id).filter((entry) => entry !== 'meta');
  forgetMarkers(context, task);
  for (const entry of [...entries, 'meta'])
    moveAside(disk, join(home.state, `${task.id}.${entry}`), join(archive, entry));
}
