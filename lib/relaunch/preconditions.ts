// What FirstMate's scripts may add to a relaunch that they ask for.
import { readHolder } from '../custody/owner-lock.ts';
import { listPending } from '../inbox/records.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { controlLock } from '../task/locks.ts';
import type { Task } from '../task/task.ts';
import { type Agent, isGone } from '../worker/agent.ts';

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
