import { dirname, join } from 'node:path';
import { messageOf, Refusal } from '../system/errors.ts';
import { sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { doorbellLock, metaLock, spawnLock, taskSetLock } from '../task/locks.ts';
import { type Meta, metaLines } from '../task/meta.ts';
import { briefPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { bindAgent } from './bind.ts';
import { type Generation, newGeneration, publishRecord, withGeneration } from './generation.ts';
import { launch } from './launch.ts';
import { beginLife } from './life.ts';
import { type Plan, planSpawn, requireFreeId, type SpawnRequest } from './plan.ts';
import { Undo, withdraw } from './undo.ts';
import { allocateWorktree } from './worktree.ts';

export interface Spawned {
  readonly task: Task;
  /** The agent is running, but waits in this dialog. */
  readonly dialog: string | undefined;
}

/** Succeeds only once the agent is seen running. A failure takes back everything but an agent's work. */
export async function spawnWorker(context: Context, request: SpawnRequest): Promise<Spawned> {
  const { disk, home, locks } = context;
  const plan = await planSpawn(context, request);
  const generation = newGeneration(context, plan.profile);
  disk.makeDirectory(home.state);
  const taskSet = await locks.acquire(taskSetLock(home, request.id));
  const spawn = locks.with(spawnLock(home, request.id), () =>
    undoingFailure(async (undo) => {
      const task = await create(context, request, plan, generation, undo);
      taskSet.release();
      return start(context, task, generation);
    }),
  );
  return spawn.finally(taskSet.release);
}

async function undoingFailure<T>(work: (undo: Undo) => Promise<T>): Promise<T> {
  const undo = new Undo();
  try {
    return await work(undo);
  } catch (error) {
    const { code, kind } =
      error instanceof Refusal ? error : ({ code: 'spawn-failed', kind: 'fault' } as const);
    throw new Refusal(code, `${messageOf(error)}; ${(await undo.run()) ?? 'no task was created'}`, kind);
  }
}

async function create(
  context: Context,
  request: SpawnRequest,
  plan: Plan,
  generation: Generation,
  undo: Undo,
): Promise<Task> {
  const { id, brief } = request;
  requireFreeId(context, id);
  const worktree = await allocateWorktree(context, plan.repository, id);
  undo.add(worktree.giveBack);
  undo.add(beginLife(context, id));
  if (brief !== undefined) undo.add(saveBrief(context, id, brief));
  const meta = withGeneration(describeTask(context, request, plan, worktree.path, undo), generation);
  const task = await context.locks.with(metaLock(context.home, id), () => publishRecord(context, id, meta));
  undo.add(() => withdraw(context, task, worktree));
  return task;
}

async function start(context: Context, task: Task, generation: Generation): Promise<Spawned> {
  const dialog = await context.locks.with(doorbellLock(context.home, task.id, 10_000), async () => {
    await launch(context, task, generation);
    return bindAgent(context, task, generation.profile);
  });
  noteEvents(context, task.id, { kind: 'spawn', text: `${task.harness} started in ${task.worktree}` });
  return { task, dialog };
}

function describeTask(
  context: Context,
  { id, kind, mode, yolo }: SpawnRequest,
  plan: Plan,
  worktree: string,
  undo: Undo,
): Meta {
  const { disk, home } = context;
  // Two homes may each have a task of this name, so only FirstMate's teardown gets the shared path it expects.
  const tasktmp = home.checkout === undefined ? join(home.state, `${id}.tmp`) : `/tmp/fm-${id}`;
  if (disk.makeDirectory(tasktmp)) undo.add(() => disk.remove(tasktmp));
  const { window, project } = plan;
  return metaLines({ window, endpoint_task_id: id, worktree, project, kind, mode, yolo, tasktmp });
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
