// Starting a new task: plan it, make its worktree and record, and launch its worker.

import { dirname } from 'node:path';
import { retireBusy } from '../../agents/busy-record.ts';
import { projectCodeApproval, removeHooks } from '../../agents/table.ts';
import { shelveRecords } from '../../custody/repository.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { sha256 } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import type { Remark } from '../../task/host.ts';
import { doorbellLock, metaLock, spawnLock, taskSetLock } from '../../task/locks.ts';
import { type Meta, metaLines } from '../../task/meta.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import { loadTask, publishRecord, type Task, taskFrom } from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import { closePane } from '../../worker/keeper.ts';
import { revokeUnusedLaunches } from '../../worker/launcher.ts';
import { familyOf, terminate } from '../../worker/stop.ts';
import { type Generation, newGeneration, withGeneration } from './generation.ts';
import { confirmStart, launch } from './launch.ts';
import { setLeftoversAside } from './leftovers.ts';
import { type Plan, planSpawn, requireFreeId, type SpawnRequest } from './plan.ts';
import { admitAgent, prepareAgent, withPrewalk } from './profile.ts';
import type { Worktree } from './worktree.ts';
import { allocateWorktree } from './worktree.ts';

/** The steps that take back a spawn, in the order of what they take back. */
type Undo = (() => void | Promise<void>)[];

export interface Spawned {
  readonly task: Task;
  /** The agent is running, but waits in this dialog. */
  readonly dialog: string | undefined;
}

/** Succeeds only once the agent is seen running. A failure takes back everything but an agent's work. */
export async function spawnWorker(
  context: Context,
  request: SpawnRequest,
  remark: Remark = () => {},
): Promise<Spawned> {
  const { disk, home, locks } = context;
  const plan = await planSpawn(context, request, remark);
  disk.makeDirectory(home.state);
  const taskSet = await locks.acquire(taskSetLock(home, request.id));
  const spawn = locks.with(spawnLock(home, request.id), () =>
    undoingFailure(async (undo) => {
      const { id, brief } = request;
      requireFreeId(context, id);
      if (brief !== undefined) {
        undo.push(saveBrief(context, id, brief));
        await context.host.spawn?.vetBrief(context, { ...request, project: plan.project }, brief, remark);
      }
      const pool = (await context.host.pool?.locks(context, plan.project)) ?? [];
      const { task, generation } = await locks.with(pool, () => create(context, request, plan, undo, remark));
      taskSet.release();
      return start(context, task, plan, generation);
    }),
  );
  return spawn.finally(taskSet.release);
}

async function undoingFailure<T>(work: (undo: Undo) => Promise<T>): Promise<T> {
  const undo: Undo = [];
  try {
    return await work(undo);
  } catch (error) {
    const { code, kind } =
      error instanceof Refusal ? error : ({ code: 'spawn-failed', kind: 'fault' } as const);
    throw new Refusal(code, `${messageOf(error)}; ${await takeBack(undo)}`, kind);
  }
}

/** Says what was left. A step that fails keeps everything made before it. */
async function takeBack(undo: Undo): Promise<string> {
  try {
    for (const step of undo.toReversed()) await step();
    return 'no task was created';
  } catch (error) {
    return `what had been made was kept, because ${messageOf(error)}`;
  }
}

async function create(
  context: Context,
  request: SpawnRequest,
  plan: Plan,
  undo: Undo,
  remark: Remark,
): Promise<{ task: Task; generation: Generation }> {
  const { id, prewalk } = request;
  const worktree = await allocateWorktree(context, plan.repository, id, request.acceptedBase);
  undo.push(worktree.giveBack);
  undo.push(setLeftoversAside(context, id));
  shelveRecords(context, { ...plan.repository, topLevel: worktree.path });
  if (context.disk.makeDirectory(plan.tasktmp)) undo.push(() => context.disk.remove(plan.tasktmp));
  const described = describeTask(context, request, plan, worktree.path);
  await admitAgent(context, taskFrom(id, described), plan.profile);
  const profile = prewalk
    ? await withPrewalk(context, plan.profile, worktree.path, prewalk, (text) => remark('warning', text))
    : plan.profile;
  undo.push(await prepareAgent(context, taskFrom(id, described), profile));
  const generation = newGeneration(context, profile);
  const meta = withGeneration(described, generation);
  const task = await context.locks.with(metaLock(context.home, id), () => publishRecord(context, id, meta));
  undo.push(() => withdraw(context, task, worktree));
  return { task, generation };
}

async function start(context: Context, task: Task, plan: Plan, generation: Generation): Promise<Spawned> {
  const dialog = await context.locks.with(doorbellLock(context.home, task.id, 10_000), async () => {
    await launch(context, task, generation);
    return confirmStart(context, task, generation.profile);
  });
  await plan.whenStarted?.();
  noteEvents(context, task.id, { kind: 'spawn', text: `${task.harness} started in ${task.worktree}` });
  return { task: loadTask(context, task.id), dialog };
}

/** Unpublishes a task whose agent did not come up, unless it has already done work. */
async function withdraw(context: Context, task: Task, worktree: Worktree): Promise<void> {
  const { disk, git, home } = context;
  const hasRun = revokeUnusedLaunches(context, task) !== undefined;
  const agent = await lookAtAgent(context, task);
  if (hasRun) {
    await terminate(context, task, familyOf(context, task, agent));
    const { head, staged, modified, untracked } = await git.fingerprint(worktree.path);
    if (head !== worktree.base || staged + modified + untracked > 0) {
      throw new Error(
        `the agent left work in ${worktree.path}; run \`fm-control ${task.id} relaunch --note "carry on"\``,
      );
    }
  }
  if (agent.pane) await closePane(context, agent.pane);
  retireBusy(context, task.id);
  removeHooks(context, task.id);
  disk.remove(taskPath(home, task.id, 'meta'));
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

/** Returns what puts things back. */
function saveBrief({ disk, home }: Context, id: string, text: string): () => void {
  const path = briefPath(home, id);
  const earlier = disk.read(path);
  const isNewDirectory = disk.makeDirectory(dirname(path));
  // One that was written by hand is kept beside the new one.
  if (earlier && earlier.toString() !== text)
    disk.replace(`${path}.${sha256(earlier).slice(0, 8)}.replaced`, earlier);
  disk.replace(path, text, { durable: true });
  return () => (earlier ? disk.replace(path, earlier) : disk.remove(isNewDirectory ? dirname(path) : path));
}
