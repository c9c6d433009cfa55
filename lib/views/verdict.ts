// Whether a task needs a person, why, and what to type. Nothing here touches the world.

import { relaunchCommand } from '../recovery/next-action.ts';
import type { Summary } from '../recovery/records.schema.ts';
import { attachCommand } from '../task/pane.ts';
import { isWorkerLine, statusVerb } from '../task/status-log.ts';
import { isLocalWorker, type Task } from '../task/task.ts';
import type { FleetTask, TaskVerdict } from './views.schema.ts';

export interface TaskFacts extends Pick<FleetTask, 'last_status' | 'base_sync' | 'pr_sweep'> {
  readonly task: Task;
  readonly worker: Summary;
  /** The worker was ended on purpose. */
  readonly exited: boolean;
  /** What the agent's screen asks, if it waits in a dialog. */
  readonly dialog: string | undefined;
  /** An instruction was sent after the last status line, which is therefore old news. */
  readonly answered: boolean;
  /** The wake that told of the last recovery has not been acknowledged. */
  readonly recoveryUnread: boolean;
  /** A doorbell for the oldest instruction has gone unanswered, or could not be rung. */
  readonly ringFailed: boolean;
  readonly watched: boolean;
  readonly standalone: boolean;
}

export const STATES: readonly TaskVerdict['state'][] = [
  'needs-you',
  'unknown',
  'recovering',
  'waiting',
  'done',
  'ok',
];

/** The first rule that has something to say decides. */
export function judgeTask(facts: TaskFacts): TaskVerdict {
  for (const rule of [judgeRecovery, judgeQuestion, judgeTools, judgeCompletion, judgeAgent, judgeInbox]) {
    const verdict = rule(facts);
    if (verdict) return verdict;
  }
  return { state: 'ok', why: describeCalm(facts), next_action: null };
}

function judgeRecovery({ task, worker, watched, recoveryUnread }: TaskFacts): TaskVerdict | undefined {
  const { disposition, reason, detail, next_action } = worker;
  const isGone = worker.agent === 'dead' || worker.agent === 'missing';
  if (disposition === 'escalated' || (disposition === 'settled' && recoveryUnread && !isGone))
    return needsYou(detail, next_action);
  const isDue = reason === 'recovery-due' || reason === 'within-grace';
  if (!isDue && !['verifying', 'deferred', 'retry-eligible'].includes(disposition)) return undefined;
  const cause = isGone ? worker.agent_detail : 'the worker answers no doorbell';
  const why = isDue ? `${cause}, and ${worker.pending[0]} waits` : detail;
  return watched
    ? { state: 'recovering', why: isDue ? `${why}; recovery is about to begin` : why, next_action: null }
    : needsYou(why, `fm-control ${task.id} recover --wait`);
}

function judgeQuestion({ task, worker, dialog, last_status, answered }: TaskFacts): TaskVerdict | undefined {
  if (dialog !== undefined) return needsYou(`the agent waits in a dialog: ${dialog}`, attachCommand(task));
  const isAsking = ['needs-decision', 'blocked', 'failed'].includes(statusVerb(last_status));
  if (!isAsking || answered || !isWorkerLine(last_status)) return undefined;
  const answer = `fm-task-inbox send ${task.id} "<your answer>"`;
  return needsYou(last_status, worker.agent === 'alive' ? answer : relaunchCommand(task.id));
}

function judgeTools({ base_sync: sync, pr_sweep: sweep }: TaskFacts): TaskVerdict | undefined {
  if (sync?.status === 'stopped' || sync?.status === 'damaged')
    return needsYou(`its base synchronization is ${sync.status}`, sync.next_action);
  return sweep?.phase === 'damaged'
    ? needsYou('the record of its sweep is damaged', sweep.resume)
    : undefined;
}

function judgeCompletion({ task, last_status, answered, standalone }: TaskFacts): TaskVerdict | undefined {
  if (statusVerb(last_status) !== 'done' || answered) return undefined;
  const next_action = standalone
    ? `${task.kind === 'scout' ? 'read its findings' : `review and merge fm/${task.id}`}, then: fm-custody retire ${task.id}`
    : `review and deliver the work in ${task.worktree}`;
  return { state: 'done', why: last_status, next_action };
}

function judgeAgent({ task, worker, exited }: TaskFacts): TaskVerdict | undefined {
  const { agent, agent_detail, pending } = worker;
  if (agent === 'alive' || !isLocalWorker(task)) return undefined;
  if (agent === 'unknown') return { state: 'unknown', why: agent_detail, next_action: attachCommand(task) };
  if (exited && pending.length === 0)
    return { state: 'ok', why: 'ended with fm-control exit', next_action: null };
  return needsYou(`${agent_detail}; its work is untouched`, relaunchCommand(task.id));
}

function judgeInbox({
  worker: { pending, turn, reason, detail },
  ringFailed,
}: TaskFacts): TaskVerdict | undefined {
  if (pending.length === 0 || turn === 'busy') return undefined;
  const why =
    ringFailed && reason === 'ladder-unspent'
      ? `${detail}; recovery follows if none starts a turn`
      : `the worker has yet to handle ${pending[0]}`;
  return { state: 'waiting', why, next_action: null };
}

function describeCalm({ worker, last_status, answered, recoveryUnread }: TaskFacts): string {
  if (recoveryUnread && worker.disposition === 'recovered') return worker.detail;
  return answered || !isWorkerLine(last_status) ? '' : last_status;
}

function needsYou(why: string, next_action: string): TaskVerdict {
  return { state: 'needs-you', why, next_action };
}
