import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { loadTask } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { amendBinding } from '../worker/binding.ts';
import { withCurrentMembers } from '../worker/stop.ts';
import { familyOf } from '../worker/writers.ts';
import { requireLocalWorker } from './preflight.ts';
import { requireStoppable, stopWorker } from './stop-worker.ts';
import { withLifecycleLocks } from './transaction.ts';
import { supersedeOpenTransaction } from './wardens.ts';

/** Ends the worker and everything that it started. Its window, worktree and record stay. */
export function exitWorker(context: Context, id: string): Promise<'stopped' | 'already-stopped'> {
  return withLifecycleLocks(context, id, async () => {
    await supersedeOpenTransaction(context, id, 'fm-control exit');
    const task = loadTask(context, id);
    requireLocalWorker(task);
    const agent = await lookAtAgent(context, task);
    requireStoppable(context, task, agent);

    const family = withCurrentMembers(context, task, familyOf(context, task, agent));
    amendBinding(context, task, { exited: true, survivors: family.members });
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
