import { readHolder } from '../../custody/owner-lock.ts';
import { listPending } from '../../inbox/records.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import type { ProfileChoice, Wish } from '../../task/host.ts';
import { controlLock } from '../../task/locks.ts';
import { metaLines, metaValue } from '../../task/meta.ts';
import { isLocalWorker, isWorkerHere, type Task } from '../../task/task.ts';
import { terminalNames } from '../../terminal/table.ts';
import { type Agent, isGone } from '../../worker/agent.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { readBrief } from '../spawn/brief.ts';
import { nextEnvironment } from '../spawn/environment.ts';
import { admitAgent, nextHarness, resolveProfile, withPrewalk } from '../spawn/profile.ts';
import { probePreservable } from './preserve.ts';

export interface ProfileChange extends Wish, Pick<ProfileChoice, 'lines'> {
  readonly prewalk?: string | undefined;
  /** The worker gets the caller's environment, as from a spawn. */
  readonly newEnvironment?: boolean | undefined;
}

/** Asks everything that could make the launch refuse, while the old worker is still there. */
export async function preflight(context: Context, task: Task, change?: ProfileChange): Promise<Profile> {
  requireRelaunchable(context, task);
  readBrief(context, task.id);
  // A recovery asks this itself, as it comes here three times.
  const preservable = change && (await probePreservable(context, task));
  if (preservable?.code) throw new Refusal(preservable.code, preservable.reason);
  const { limits, relaunch } = context.host;
  await limits?.vetRelaunch(context, task);
  if (relaunch) return hostedProfile(task, await relaunch.vet(context, task), change);
  const harness = nextHarness(context, task, change?.harness);
  const isSame = harness === task.harness || change?.harness === undefined;
  const recorded = (key: string): string => (isSame && metaValue(task.meta, key)) || 'default';
  const choice = {
    harness,
    model: change?.model ?? recorded('model'),
    effort: change?.effort ?? recorded('effort'),
    lines: change?.lines,
  };
  const env = await nextEnvironment(context, task, change?.newEnvironment === true, isSame);
  const profile = await resolveProfile(context, task, choice, env);
  await admitAgent(context, { ...task, meta: [...task.meta, ...metaLines(change?.lines ?? {})] }, profile);
  if (change?.prewalk === undefined) return profile;
  return withPrewalk(context, profile, task.worktree, change.prewalk, (problem) => {
    throw new Refusal('bad-model', `${problem}; nothing was changed`);
  });
}

/** The host chooses all else, by its own settings. */
function hostedProfile({ harness, meta }: Task, executable: string, change: ProfileChange = {}): Profile {
  if (change.harness ?? change.model ?? change.effort)
    throw new Refusal('bad-option', `only ${executable} can change the agent; nothing was changed`);
  const recorded = (key: string): string => metaValue(meta, key) || 'default';
  return { harness, model: recorded('model'), effort: recorded('effort'), executable, inherited: {} };
}

export function requireRelaunchable({ host }: Context, task: Task): void {
  if (!host.relaunch || !isWorkerHere(task)) requireLocalWorker(task);
}

export function requireLocalWorker(task: Task): void {
  if (isLocalWorker(task)) return;
  const limit = `only a ship or scout on this machine's ${terminalNames()} has processes that we can see`;
  throw new Refusal('unsupported-task', `task ${task.id} is a ${task.kind} on ${task.backend}; ${limit}`);
}

// What FirstMate's scripts may add to a relaunch that they ask for.

/** Asked under the task's locks, before anything is changed. */
export type Precondition = (task: Task, agent: Agent) => void;

/** True if our direct parent holds the task's control lock. We then work under it, and leave it held. */
export function borrowControlLock(context: Context, id: string): boolean {
  const { home, locks, processes } = context;
  const lock = controlLock(home, id);
  const holder = readHolder(context, lock.path);
  if (!holder?.alive || holder.pid !== processes.get(processes.self)?.parent) return false;
  locks.borrow(lock);
  return true;
}

export function requireAgentGone({ id }: Task, agent: Agent): void {
  if (isGone(agent)) return;
  const remedy = `nothing was changed, stop it first with \`fm-control ${id} exit\``;
  throw new Refusal(
    'agent-present',
    `the agent of task ${id} is ${agent.state} (${agent.reason}); ${remedy}`,
  );
}

export function requireStalledOn(context: Context, record: string): Precondition {
  return (task, agent) => {
    if (listPending(context, task.id)[0]?.name !== record)
      throw new Refusal(
        'record-resolved',
        `${record} is not the oldest waiting instruction; nothing was changed`,
      );
    requireAgentGone(task, agent);
  };
}
