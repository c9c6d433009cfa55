// Recovery beside their watcher: it rings where their ladder is spent or absent, and starts each recovery that is due.

import { join } from 'node:path';
import type { Authority } from '../../claims/authority.ts';
import { delegate } from '../../claims/authority.ts';
import type { Identity } from '../../custody/identity.ts';
import { findAlive } from '../../custody/identity.ts';
import type { LockSpec } from '../../custody/locks.ts';
import type { Backlog, LadderStep } from '../../inbox/backlog.ts';
import { ladderRules, readBacklog, tendLadder } from '../../inbox/backlog.ts';
import { listPending } from '../../inbox/records.ts';
import { archiveLeftovers } from '../../lifecycle/spawn/leftovers.ts';
import { TRAITS } from '../../recovery/decide.ts';
import { keepTime, recoveryDue, startRecovery } from '../../recovery/due.ts';
import { listNotices, startDelivery } from '../../recovery/notices.ts';
import { observe } from '../../recovery/observe.ts';
import { readLedger, standingFile } from '../../recovery/records.ts';
import { waitFor } from '../../system/clock.ts';
import { readLine } from '../../system/disk.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { isReserved } from '../../task/custody.ts';
import type { Context, Home } from '../../task/home.ts';
import { detachOwn } from '../../task/home.ts';
import { taskPath } from '../../task/paths.ts';
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { isWorkerHere, listTaskIds, loadTask } from '../../task/task.ts';
import { queueWakeOnce, tellSupervisor } from '../../task/wake-queue.ts';
import type { Agent } from '../../worker/agent.ts';
import { isGone, lookAtAgent, observeAgent, takeSnapshot } from '../../worker/agent.ts';
import { hasLadder } from '../doorbell.ts';
import { BESIDE_PATH } from '../install/shim.ts';
import { checkoutOf } from '../scripts.ts';
import { noteUnfinished, registerCheck } from './check.ts';

/** `until-idle` is the one that their watcher starts. */
export type PassMode = 'once' | 'until-idle' | 'follow';

interface Outlook {
  /** Something will happen by itself, and soon enough to wait for. */
  readonly isActive: boolean;
  /** A recovery needs another look, even when no instruction waits any more. */
  readonly isUnfinished: boolean;
  readonly dueInMs?: number | undefined;
}

const LEAST_PAUSE_MS = 200;
const SETTLE_MS = 900_000;

function passLock({ state }: Home): LockSpec {
  return { rank: 'watcher', path: join(state, '.fm-custody-pass.lock'), waitMs: 0 };
}

/** In a session of its own, since their watcher ends a check's process group. */
export async function startPass(context: Context, authority: Authority): Promise<void> {
  await archiveLeftovers(context, context.disk.list(context.home.state));
  await registerCheck(context);
  if (context.locks.isHeld(passLock(context.home))) return;
  await detachOwn(context, 'fm-custody', 'beside', 'run', `--on-behalf=${delegate(authority)}`);
}

/** For their stall hook. True if our own rings have yet to show whether the worker is wedged. */
export async function takeOn(context: Context, task: Task, authority: Authority): Promise<boolean> {
  await startPass(context, authority);
  const { backlog, exemption, activity } = observe(context, task, await lookAtAgent(context, task));
  return backlog !== undefined && isClimbing(backlog) && exemption === undefined && activity.state !== 'busy';
}

export async function runPass(context: Context, authority: Authority, mode: PassMode): Promise<void> {
  const { clock, disk, env, home, locks, processes } = context;
  const lock = await locks.tryAcquire({ ...passLock(home), waitMs: mode === 'follow' ? SETTLE_MS : 0 });
  if (lock === undefined && mode === 'follow')
    throw new Refusal('watcher-running', 'another pass has the home; stop that one first');
  if (lock === undefined) return;
  const pass = new Pass(context, authority);
  const pollMs = durationSetting(env, 'FM_POLL');
  try {
    // An install or an uninstall can end our part at any time.
    do {
      const outlooks = await pass.look();
      const isActive = outlooks.some((outlook) => outlook.isActive);
      if (mode === 'once' || (mode === 'until-idle' && !isActive)) break;
      const pauses = outlooks.map(({ dueInMs = pollMs }) => dueInMs);
      await clock.sleep(Math.max(LEAST_PAUSE_MS, Math.min(pollMs, ...pauses)));
    } while (disk.stat(join(checkoutOf(context, home), BESIDE_PATH)));
  } finally {
    lock.release();
  }
  const hasEnded = (): boolean =>
    [...pass.started.values()].every((each) => !each || !findAlive(processes, each));
  if (mode === 'once') await waitFor(clock, SETTLE_MS, hasEnded);
}

class Pass {
  readonly started = new Map<string, Identity | undefined>();

  constructor(
    private readonly context: Context,
    private readonly authority: Authority,
  ) {}

  async look(): Promise<Outlook[]> {
    const { context } = this;
    const tasks = listTaskIds(context).flatMap((id) => findConcerned(context, id) ?? []);
    const snapshot = await takeSnapshot(context, tasks);
    const outlooks: Outlook[] = [];
    for (const task of tasks)
      outlooks.push(
        await this.tend(task, observeAgent(context, task, snapshot)).catch((error) =>
          this.report(task, error),
        ),
      );
    noteUnfinished(
      context,
      outlooks.some(({ isUnfinished }) => isUnfinished) || listNotices(context).length > 0,
    );
    await startDelivery(context);
    return outlooks;
  }

  private async tend(task: Task, agent: Agent): Promise<Outlook> {
    const { context, authority, started } = this;
    const { id } = task;
    const backlog = readBacklog(context, task, agent);
    const isOurTurn = backlog === undefined || isGone(agent) || isLeftToUs(context, id, backlog.record.name);
    const { wake, dueInMs } = isOurTurn ? await tendLadder(context, task, agent) : ({} as LadderStep);
    // A ladder of their own has reported the record already.
    if (wake && !hasLadder(context))
      await queueWakeOnce(context, { kind: 'stale', key: task.window, payload: wake.reason });
    wake?.markReported();

    const due = recoveryDue(context, keepTime(context, task, agent));
    const earlier = started.get(id);
    const isRunning = earlier !== undefined && findAlive(context.processes, earlier) !== undefined;
    if (due.now && !isRunning) started.set(id, await startRecovery(context, id, authority, due));
    const disposition = standingFile(context, id).readIfSound()?.disposition ?? 'none';
    const isOpen =
      due.now || isRunning || isReserved(context, id) || readLedger(context, id).open !== undefined;
    const { isUnresolved } = TRAITS[disposition];
    return {
      isActive:
        isOpen ||
        (isUnresolved && disposition !== 'escalated') ||
        (backlog !== undefined && isClimbing(backlog)),
      isUnfinished: isOpen || isUnresolved,
      dueInMs: Math.min(dueInMs ?? Infinity, due.dueInMs ?? Infinity),
    };
  }

  /** One task's trouble must not keep the others from being recovered. */
  private async report({ id }: Task, error: unknown): Promise<Outlook> {
    const text = `fm-custody cannot look after ${id}: ${messageOf(error)}`;
    await tellSupervisor(this.context, `recovery:${id}`, text);
    return { isActive: false, isUnfinished: false };
  }
}

/** A task that we cannot read or cannot recover is left to their watcher's own wakes. */
function findConcerned(context: Context, id: string): Task | undefined {
  const hasHistory = context.disk.stat(taskPath(context.home, id, 'recovery')) !== undefined;
  if (!hasHistory && listPending(context, id).length === 0) return undefined;
  try {
    const task = loadTask(context, id);
    return isWorkerHere(task) ? task : undefined;
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

function isClimbing({ step, ladder }: Backlog): boolean {
  return (step === 'wait' || step === 'ring') && !ladder.reported;
}

/** Their ladder has to be spent first. Ours then gathers the evidence, which theirs does not keep. */
function isLeftToUs(context: Context, id: string, record: string): boolean {
  if (!hasLadder(context)) return true;
  const read = (name: string): string => readLine(context.disk, taskPath(context.home, id, 'inbox', name));
  const [rung, count] = read('.ring-state').split('\t');
  return read('.escalated') === record || (rung === record && Number(count) >= ladderRules(context).rings);
}
