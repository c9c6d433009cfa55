// What `fm-control recover` runs: one pass, passes until the successor is judged, or a preview of one.

import type { Authority } from '../claims/authority.ts';
import type { Context } from '../task/home.ts';
import { busyTurnLimitMs } from '../task/settings.ts';
import { loadTask, type Task } from '../task/task.ts';
import { lookAtAgent } from '../worker/agent.ts';
import type { Conclusion } from './decide.ts';
import { startDelivery } from './notices.ts';
import { planMove } from './plan.ts';
import { verifyWindowMs } from './progress.ts';
import { recoverOnce } from './recover.ts';
import type { Summary } from './summary.schema.ts';
import { summarize } from './summary.ts';

const BUSY: Conclusion = {
  disposition: 'deferred',
  reason: 'task-locked',
  detail: 'another action is working on the task',
};
const WOULD_RELAUNCH: Conclusion = {
  disposition: 'none',
  reason: 'would-relaunch',
  detail: 'every check passes, so a real run would relaunch the worker',
};
// A pass may run the instruction's `cmd:` or read the whole worktree, so passes are spaced out as the wait goes on.
const MAX_PAUSE_MS = 5000;

export async function recoverTask(
  context: Context,
  id: string,
  authority: Authority,
  wait: boolean,
): Promise<Summary> {
  const { clock, env } = context;
  const limitMs = wait ? verifyWindowMs(context) + busyTurnLimitMs(env) : 0;
  const started = clock.mark();
  for (;;) {
    const hadTask = await recoverOnce(context, id, authority);
    // If this fails the notice stays stored, and a watcher starts its delivery.
    await startDelivery(context).catch(() => {});
    const task = loadTask(context, id);
    const summary = summarize(context, task, await lookAtAgent(context, task), hadTask ? undefined : BUSY);
    const waitedMs = clock.since(started);
    const isOpen = !hadTask || summary.disposition === 'verifying' || summary.reason === 'relaunch-open';
    if (!isOpen || waitedMs >= limitMs) return summary;
    await clock.sleep(Math.min(50 + waitedMs / 10, MAX_PAUSE_MS));
  }
}

export async function previewRecovery(context: Context, task: Task, authority: Authority): Promise<Summary> {
  const agent = await lookAtAgent(context, task);
  const move = await planMove(context, task, agent, authority);
  const attempt = move.kind === 'attempt' ? { ...WOULD_RELAUNCH, incident: move.incident } : undefined;
  const summary = summarize(context, task, agent, move.kind === 'conclude' ? move.finding : attempt);
  return {
    ...summary,
    ...(attempt && { next_action: `fm-control ${task.id} recover` }),
    checks: [...(move.checks ?? [])],
  };
}
