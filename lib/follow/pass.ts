// One pass over the followed tasks of a home. It starts from the disk and the world alone, so a pass after a crash
// is like any other. Synchronizing has a lock of its own, so that a slow gate keeps no news from another task.
import { isDeepStrictEqual } from 'node:util';
import type { Authority } from '../claims/authority.ts';
import { sendInstruction } from '../inbox/send.ts';
import { summarizeSweep } from '../pr-sweep/sweep.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { randomToken } from '../system/system.ts';
import { groupBy } from '../system/text.ts';
import type { Following } from '../task/following.schema.ts';
import { followingFile, isFollowed, NOT_YET_SEEN, summarizeFollowing } from '../task/following.ts';
import type { Context } from '../task/home.ts';
import { followLock } from '../task/locks.ts';
import { findTask, isLocalWorker, listTaskIds, type Task } from '../task/task.ts';
import { takeSnapshot } from '../worker/agent.ts';
import { decide, type Situation } from './decide.ts';
import { wordInstruction } from './instruction.ts';
import {
  DELIVERY_PREFIX,
  type DefaultTips,
  type Followed,
  findFollowed,
  lookAtTask,
  lookAtWorker,
  withinRateLimit,
} from './look.ts';
import { PULLS_PER_REQUEST, type Pull, readPulls } from './pulls.ts';
import { synchronize, syncResultFile } from './sync.ts';

interface Behind extends Followed {
  readonly seen: Situation;
}

const FIRST: Following = {
  version: 1,
  summary: NOT_YET_SEEN,
  feedback: null,
  hasChecks: false,
  told: [],
  toldAtMs: 0,
  sent: 0,
  lastRecord: 0,
  outgoing: null,
};

export async function followTasks(context: Context, authority: Authority): Promise<void> {
  const behind = await withLock(context, 'look', () => lookAtAll(context, authority));
  if (!behind?.length) return;
  const hasRun = await withLock(context, 'sync', async () => {
    for (const each of behind) await attempt(context, each.task, () => catchUp(context, authority, each));
    return true;
  });
  // What came of it is told at once.
  if (hasRun) await withLock(context, 'look', () => lookAtAll(context, authority));
}

export function listFollowed(context: Context): Task[] {
  return listTaskIds(context).flatMap((id) => {
    try {
      const task = findTask(context, id);
      return task && isFollowed(task) && isLocalWorker(task) ? task : [];
    } catch (error) {
      // The watcher reports a record that cannot be read.
      if (error instanceof Refusal) return [];
      throw error;
    }
  });
}

/** Undefined if another pass is at it. */
async function withLock<T>(
  context: Context,
  stage: 'look' | 'sync',
  work: () => Promise<T>,
): Promise<T | undefined> {
  const lock = await context.locks.tryAcquire(followLock(context.home, stage));
  return lock && work().finally(() => lock.release());
}

async function lookAtAll(context: Context, authority: Authority): Promise<Behind[]> {
  const all: Followed[] = [];
  for (const task of listFollowed(context)) {
    if (summarizeFollowing(context, task)?.state === 'merged') continue;
    await attempt(context, task, async () => {
      const record = followingFile(context, task.id).read() ?? FIRST;
      if (record.outgoing && (await lookAtWorker(context, authority, task)).state === 'held') return;
      all.push(await findFollowed(context, task, await deliver(context, task, record)));
    });
  }
  const tips: DefaultTips = new Map();
  const behind: Behind[] = [];
  for (const [host, tasks] of groupBy(all, ({ wanted }) => wanted?.host)) {
    while (tasks.length > 0) {
      const batch = tasks.splice(0, PULLS_PER_REQUEST);
      const wanted = batch.flatMap((each) => each.wanted ?? []);
      const snapshot = await takeSnapshot(
        context,
        batch.map(({ task }) => task),
      );
      const pulls: Promise<(Pull | undefined)[]> = withinRateLimit(context, host, async () =>
        host === undefined ? [] : readPulls(context, host, wanted),
      );
      for (const [index, followed] of batch.entries())
        await attempt(context, followed.task, async () => {
          const pull = (await pulls)[index];
          const worker = await lookAtWorker(context, authority, followed.task, snapshot);
          const seen = await withinRateLimit(context, host, () =>
            lookAtTask(context, followed, worker, pull, tips),
          );
          if (await act(context, followed, seen)) behind.push({ ...followed, seen });
        });
    }
  }
  return behind;
}

/** An instruction is counted and stored before it is sent. True if base sync is due. */
async function act(context: Context, { task, record: before }: Followed, seen: Situation): Promise<boolean> {
  const { record, tell, isSyncDue } = decide(before, seen);
  const outgoing =
    tell.length > 0
      ? {
          deliveryId: DELIVERY_PREFIX + randomToken(context, 16),
          body: await wordInstruction(context, tell, seen.pull),
        }
      : null;
  store(context, task, { ...record, outgoing });
  await deliver(context, task, { ...record, outgoing });
  return isSyncDue;
}

/** The inbox knows a delivery id again, so what a killed pass may have sent is not sent twice. */
async function deliver(context: Context, task: Task, record: Following): Promise<Following> {
  if (record.outgoing === null) return record;
  await sendInstruction(context, task, record.outgoing);
  return store(context, task, { ...record, outgoing: null });
}

/** Its turn may have come long after the look. */
async function catchUp(
  context: Context,
  authority: Authority,
  { task: { id }, place, seen }: Behind,
): Promise<void> {
  const task = findTask(context, id);
  if (!task || !isFollowed(task) || summarizeSweep(place, place.repository)) return;
  if ((await lookAtWorker(context, authority, task)).state !== 'free') return;
  const result = await synchronize(context, seen);
  if (findTask(context, id)) syncResultFile(context, id).write(result);
}

/** One task's failure is noted with that task, and stops no other. */
async function attempt(context: Context, task: Task, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    const found = followingFile(context, task.id).inspect();
    if (found?.problem !== undefined) return;
    const record = found?.value ?? FIRST;
    const why = `it cannot be followed: ${messageOf(error)}`;
    const mayPass = error instanceof Refusal && error.kind === 'later';
    if (mayPass && record.summary.state === 'needs-you') return;
    const problem = mayPass
      ? { why }
      : ({ state: 'needs-you', why, next_action: 'fm-custody follow' } as const);
    store(context, task, { ...record, summary: { ...record.summary, ...problem } });
  }
}

/** A task that was retired meanwhile must not get its files back. */
function store(context: Context, { id }: Task, record: Following): Following {
  const file = followingFile(context, id);
  if (findTask(context, id) && !isDeepStrictEqual(file.readIfSound(), record)) file.write(record);
  return record;
}
