// What a pass owes to the task whose worktree it works in.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { ancestorsOf } from '../system/processes.ts';
import { queueWakeOnce } from '../task/wake-queue.ts';
import type { Ledger } from './ledger.ts';

/** Files are not changed under a worker that may be in a turn, unless it is the one that called us. */
export async function requireWorkerAtRest({ owner, processes }: Workplace): Promise<void> {
  if (owner === undefined) return;
  const { context, task } = owner;
  const { isGone, lookAtAgent } = await import('../worker/agent.ts');
  const { readTurn } = await import('../worker/turn.ts');
  const agent = await lookAtAgent(context, task);
  const turn = readTurn(context, task);
  if (isGone(agent) || turn.state === 'idle') return;
  const callers = ancestorsOf(processes, processes.self);
  if (agent.state === 'alive' && callers.some(({ pid }) => pid === agent.identity.pid)) return;

  const state = turn.state === 'busy' ? 'is in a turn' : `may be in a turn (${turn.reason})`;
  const remedy = 'run this again once it is idle or has exited, or have the worker run it';
  throw new Refusal(
    'worker-busy',
    `the worker of task ${task.id} ${state}, so its files were not changed; ${remedy}`,
    'later',
  );
}

/** Called as a pass ends, because a message starts a turn. Delivering a notice twice has the effect of once. */
export async function deliverNotices({ owner }: Workplace, ledger: Ledger): Promise<void> {
  if (owner === undefined || owner.task.id !== ledger.run.task) return;
  const { context, task } = owner;
  for (const { id, to, text } of ledger.run.outbox) {
    if (to === 'worker') {
      const { sendInstruction } = await import('../inbox/send.ts');
      await sendInstruction(context, task, { body: text, deliveryId: id });
    } else {
      await queueWakeOnce(context, {
        kind: 'check',
        key: id,
        payload: `check: base-sync ${task.id} ${text}`,
      });
    }
    ledger.save((run) => run.outbox.shift());
  }
}
