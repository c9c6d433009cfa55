// Starting a new task: plan it, make its worktree and record, and launch its worker. The journal names each thing
// before it is made, so that whatever stops a spawn, it can be taken back.

import { dirname } from 'node:path';
import { projectCodeApproval } from '../../agents/table.ts';
import type { HeldLock } from '../../custody/locks.ts';
import { Journal } from '../../custody/record.ts';
import { shelveRecords } from '../../custody/repository.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { listPaths } from '../../system/git-status.ts';
import { sha256 } from '../../system/text.ts';
import { newArchivePath } from '../../task/archive.ts';
import type { Context } from '../../task/home.ts';
import type { Remark } from '../../task/host.ts';
import { controlLock, doorbellLock, metaLock, spawnLock, taskSetLock } from '../../task/locks.ts';
import { formatMeta, type Meta, metaLines } from '../../task/meta.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import { findTask, loadTask, publishRecord, requireTaskId, type Task, taskFrom } from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { isGone, lookAtAgent } from '../../worker/agent.ts';
import { findLaunch, revokeUnusedLaunches } from '../../worker/launcher.ts';
import { type Generation, newGeneration, withGeneration } from './generation.ts';
import type { Spawning } from './journal.schema.ts';
import { closeJournal, journalFile, notingPrograms } from './journal.ts';
import { confirmStart, launch } from './launch.ts';
import { listEntries, setLeftoversAside } from './leftovers.ts';
import { type Plan, planSpawn, requireFreeId, type SpawnRequest } from './plan.ts';
import { prepareWorktree, type Reporter } from './prepare.ts';
import { admitAgent, prepareAgent, withPrewalk } from './profile.ts';
import { rollBack } from './rollback.ts';
import { allocateWorktree } from './worktree.ts';

export interface Spawned {
  readonly task: Task;
  /** The agent is running, but waits in this dialog. */
  readonly dialog: string | undefined;
}

const LOCK_WAIT_MS = 10_000;

/** Succeeds only once the agent is seen running. A failure takes back everything, and loses nothing. */
export async function spawnWorker(
  context: Context,
  request: SpawnRequest,
  remark: Remark = () => {},
  progress: Reporter['progress'] = () => {},
): Promise<Spawned> {
  const { disk, home, locks } = context;
  const id = requireTaskId(request.id);
  const finished = await settleInterrupted(context, id, remark, request);
  if (finished) return finished;
  const plan = await planSpawn(context, request, remark);
  disk.makeDirectory(home.state);
  const taskSet = await locks.acquire(taskSetLock(home, id));
  const spawn = locks.with(spawnLock(home, id), async () => {
    requireFreeId(context, id);
    const journal = beginJournal(context, request, plan);
    try {
      const made = await create(context, journal, { request, plan, taskSet }, { remark, progress });
      taskSet.release();
      return await start(context, made.task, plan, made.generation);
    } catch (error) {
      const { code, kind } =
        error instanceof Refusal ? error : ({ code: 'spawn-failed', kind: 'fault' } as const);
      const outcome = await rollBack(context, id, journal.state).then(
        (kept) => `${kept.length > 0 ? `kept ${listPaths(kept)}; ` : ''}no task was created`,
        (obstacle) => `what had been made was kept, because ${messageOf(obstacle)}`,
      );
      throw new Refusal(code, `${messageOf(error)}; ${outcome}`, kind);
    }
  });
  return spawn.finally(taskSet.release);
}

/**
 * Deals with a spawn of this id that was killed. If its worker runs, that is the task, and is returned to the
 * same request. Otherwise it is taken back.
 */
export async function settleInterrupted(
  context: Context,
  id: string,
  remark: Remark,
  request?: SpawnRequest,
): Promise<Spawned | undefined> {
  const { disk, home, locks } = context;
  if (disk.stat(taskPath(home, id, 'spawn')) === undefined) return undefined;
  return locks.with([{ ...controlLock(home, id), waitMs: LOCK_WAIT_MS }, spawnLock(home, id)], async () => {
    const spawning = journalFile(context, id).read();
    const task = findTask(context, id);
    if (spawning === undefined || (task && task.generation !== spawning.agent?.generation)) {
      closeJournal(context, id);
      return undefined;
    }
    if (task && spawning.agent && revokeUnusedLaunches(context, task)?.launcher) {
      if (request === undefined || digestOf(request) !== spawning.request) return undefined;
      const { profile } = spawning.agent;
      const dialog = await locks.with(doorbellLock(home, id, LOCK_WAIT_MS), () =>
        confirmStart(context, task, profile),
      );
      const whenStarted = await context.host.spawn?.vetTask(context, id, task.kind).catch(() => undefined);
      return finish(context, task, whenStarted, dialog);
    }
    // Someone else may have started an agent for it.
    if (task && !isGone(await lookAtAgent(context, task)) && findLaunch(context, task)) return undefined;
    const kept = await rollBack(context, id, spawning).catch((obstacle) => {
      throw new Refusal(
        'spawn-failed',
        `an interrupted spawn of ${id} was not taken back, because ${messageOf(obstacle)}`,
      );
    });
    remark(
      'notice',
      `an interrupted spawn of ${id} was taken back${kept.length > 0 ? `; kept ${listPaths(kept)}` : ''}`,
    );
    return undefined;
  });
}

function digestOf(request: SpawnRequest): string {
  return sha256(JSON.stringify(request));
}

function beginJournal(
  context: Context,
  request: SpawnRequest,
  { project, tasktmp }: Plan,
): Journal<Spawning> {
  const { disk, home } = context;
  const { id, brief } = request;
  const file = journalFile(context, id);
  if (disk.stat(file.path))
    throw new Refusal('lock-busy', `another spawn of ${id} has just been interrupted; try again`);
  setLeftoversAside(context, id);
  const path = briefPath(home, id);
  const earlier = brief === undefined ? undefined : disk.read(path);
  const replaced = earlier ? `${path}.${sha256(earlier).slice(0, 8)}.replaced` : null;
  return Journal.begin(file, {
    version: 1,
    request: digestOf(request),
    project,
    archive: newArchivePath(context, id),
    found: listEntries(context, id),
    tasktmp: disk.stat(tasktmp) ? null : tasktmp,
    brief: brief === undefined || earlier?.toString() === brief ? null : { digest: sha256(brief), replaced },
    earlierLeases: null,
    leases: [],
  });
}

async function create(
  context: Context,
  journal: Journal<Spawning>,
  { request, plan, taskSet }: { request: SpawnRequest; plan: Plan; taskSet: HeldLock },
  reporter: Reporter,
): Promise<{ task: Task; generation: Generation }> {
  const { disk, home, host, locks } = context;
  const { id, brief, prewalk } = request;
  if (brief !== undefined) {
    saveBrief(context, id, brief, journal.state);
    await host.spawn?.vetBrief(context, { ...request, project: plan.project }, brief, reporter.remark);
  }
  return locks.with((await host.pool?.locks(context, plan.project)) ?? [], async () => {
    const noting = notingPrograms(context, id);
    const worktree = await allocateWorktree(noting, journal, plan.repository, id, request.acceptedBase);
    shelveRecords(context, { ...plan.repository, topLevel: worktree });
    if (plan.recipe) {
      // This can take minutes, which other spawns must not wait for.
      taskSet.release();
      await prepareWorktree(noting, plan.recipe, id, worktree, reporter);
    }
    disk.makeDirectory(plan.tasktmp);
    const described = describeTask(context, request, plan, worktree);
    await admitAgent(context, taskFrom(id, described), plan.profile);
    const profile = prewalk
      ? await withPrewalk(context, plan.profile, worktree, prewalk, (text) =>
          reporter.remark('warning', text),
        )
      : plan.profile;
    const generation = newGeneration(context, profile);
    const meta = withGeneration(described, generation);
    journal.store({ agent: { generation: generation.id, profile, record: formatMeta(meta).toString() } });
    await prepareAgent(context, taskFrom(id, described), profile);
    const task = await locks.with(metaLock(home, id), () => {
      requireFreeId(context, id);
      return publishRecord(context, id, meta);
    });
    return { task, generation };
  });
}

async function start(context: Context, task: Task, plan: Plan, generation: Generation): Promise<Spawned> {
  const dialog = await context.locks.with(doorbellLock(context.home, task.id, LOCK_WAIT_MS), async () => {
    await launch(context, task, generation);
    return confirmStart(context, task, generation.profile);
  });
  return finish(context, task, plan.whenStarted, dialog);
}

async function finish(
  context: Context,
  task: Task,
  whenStarted: Plan['whenStarted'],
  dialog: string | undefined,
): Promise<Spawned> {
  await whenStarted?.();
  closeJournal(context, task.id);
  noteEvents(context, task.id, { kind: 'spawn', text: `${task.harness} started in ${task.worktree}` });
  return { task: loadTask(context, task.id), dialog };
}

function describeTask(
  context: Context,
  request: SpawnRequest,
  { place, project, tasktmp, profile }: Plan,
  worktree: string,
): Meta {
  const { id, kind, mode, yolo, allowsProjectExtensions } = request;
  const approval = allowsProjectExtensions ? projectCodeApproval(context, profile.harness) : {};
  return metaLines({
    ...place,
    endpoint_task_id: id,
    worktree,
    project,
    kind,
    mode,
    yolo,
    follow: request.follow ? 'on' : undefined,
    tasktmp,
    harness: profile.harness,
    ...approval,
  });
}

/** One that was written by hand is kept beside the new one. */
function saveBrief({ disk, home }: Context, id: string, text: string, { brief }: Spawning): void {
  if (brief === null) return;
  const path = briefPath(home, id);
  disk.makeDirectory(dirname(path));
  if (brief.replaced !== null) disk.replace(brief.replaced, disk.read(path) ?? '', { durable: true });
  disk.replace(path, text, { durable: true });
}
