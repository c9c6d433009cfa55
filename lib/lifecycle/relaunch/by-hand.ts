import { checkCustody } from '../../claims/claims.ts';
import { probeWorktree, readLeaseId } from '../../claims/worktree.ts';
import { type Check, check, no, yes } from '../../custody/probe.ts';
import { Refusal } from '../../system/errors.ts';
import { isReserved } from '../../task/custody.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import { loadTask } from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import { updateWorkerRecord } from '../../worker/record.ts';
import { familyOf, withCurrentMembers } from '../../worker/stop.ts';
import { requireStoppable, stopWorker } from '../stop.ts';
import { requireLocalWorker } from './preflight.ts';
import type { Guard } from './steps.ts';
import type { Transaction } from './transaction.schema.ts';
import { finishTransaction, withLifecycleLocks } from './transaction.ts';

/** A person's relaunch needs the task's own worktree and no tool of ours at work. The rest only warns. */
export function manualGuard(context: Context): Guard {
  const checkTask = async (task: Task): Promise<Check[]> => {
    const [binding, custody] = await Promise.all([
      check(context.clock, 'binding', () => probeWorktree(context, task, readLeaseId(context, task))),
      checkCustody(context, task),
    ]);
    const holds = custody
      .filter(({ name }) => name !== 'reservation')
      .map((entry) => (entry.name === 'pipeline' ? waived(entry) : entry));
    return [binding.code === 'worktree-unheld' ? waived(binding) : binding, ...holds];
  };
  return { reserve: async () => {}, checkBeforeStop: checkTask, checkBeforeLaunch: checkTask };
}

/** What a manual relaunch went ahead in spite of. */
export function warningsOf(checks: Transaction['checks']): string[] {
  return checks.flatMap((entry) => (entry.waived ? entry.reason : []));
}

/** Brings an interrupted transaction to rest without stopping or starting anything further. */
export async function supersedeOpenTransaction(context: Context, id: string, by: string): Promise<void> {
  if (!isReserved(context, id)) return;
  const veto = async (): Promise<Check[]> => [
    await check(context.clock, 'wanted', () => no('superseded', `${by} took over`)),
  ];
  await finishTransaction(context, id, {
    reserve: async () => {},
    checkBeforeStop: veto,
    checkBeforeLaunch: veto,
  });
}

function waived(entry: Check): Check {
  return entry.answer === 'yes' ? entry : { ...entry, ...yes(entry.reason), waived: true };
}

/** Ends the worker and everything that it started. Its window, worktree and record stay. */
export function exitWorker(context: Context, id: string): Promise<'stopped' | 'already-stopped'> {
  return withLifecycleLocks(context, id, async () => {
    await supersedeOpenTransaction(context, id, 'fm-control exit');
    const task = loadTask(context, id);
    requireLocalWorker(task);
    const agent = await lookAtAgent(context, task);
    requireStoppable(context, task, agent);

    const family = withCurrentMembers(context, task, familyOf(context, task, agent));
    updateWorkerRecord(context, task, { exited: true, survivors: family.members });
    const { proof } = await stopWorker(context, task, family, 'ask-first');
    // Someone else's writer stands in the way of a successor, but not of an exit.
    if (proof.answer !== 'yes' && proof.code !== 'foreign-writer') {
      throw new Refusal(
        proof.code,
        `the worker of task ${id} is not proven stopped: ${proof.reason}`,
        'fault',
      );
    }
    noteEvents(context, id, { kind: 'control', text: 'the worker was ended with fm-control exit' });
    return agent.state === 'alive' ? 'stopped' : 'already-stopped';
  });
}
