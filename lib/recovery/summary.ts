// A task's state, for `status`, `recover` and the fleet view. It only reads.

import { exemptionOf, ladderRules, readBacklog } from '../inbox/backlog.ts';
import { listPending } from '../inbox/records.ts';
import { transactionFile } from '../lifecycle/relaunch/transaction.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { readActivity } from '../worker/activity.ts';
import { type Agent, isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { type Conclusion, concludeFrom } from './decide.ts';
import { nextAction, relaunchCommand } from './next-action.ts';
import { whyOutdated } from './plan.ts';
import type { Incident, Standing, Summary } from './records.schema.ts';
import { evidencePath, readLedger, standingFile } from './records.ts';

/** `passing` is what this one call found and did not store, such as a busy lock or a dry run's result. */
export function summarize(
  context: Context,
  task: Task,
  agent: Agent,
  passing?: Conclusion & { incident?: Incident },
): Summary {
  const { id } = task;
  const standing = standingFile(context, id).read();
  const { attempts, budget, open } = readLedger(context, id);
  const conclusion = passing ?? conclusionOf(context, task, agent, standing);
  const evidence = standing && evidencePath(context, id, standing.incident.id);
  const pending = listPending(context, id).map(({ name }) => name);
  const advice = nextAction(task, conclusion);
  const needsWorker = advice === 'nothing' && isGone(agent) && !wasExited(context, task);
  return {
    task: id,
    generation: task.generation,
    agent: agent.state,
    agent_detail: agent.reason,
    turn: agent.state === 'alive' ? readActivity(context, task).state : 'unknown',
    pending,
    incident: passing?.incident ?? open?.incident ?? standing?.incident ?? null,
    disposition: conclusion.disposition,
    reason: conclusion.reason,
    detail: conclusion.detail,
    next_action: needsWorker ? adviceForGone(id, pending) : advice,
    budget,
    attempts: attempts.map(({ id: attempt, tx, snapshot, incident, to_generation, outcome }) => ({
      id: attempt,
      tx,
      snapshot,
      from_generation: incident.generation,
      to_generation,
      phase: transactionFile(context, id, tx).readIfSound()?.phase ?? null,
      outcome,
    })),
    evidence: evidence && context.disk.stat(evidence) ? evidence : null,
  };
}

function conclusionOf(
  context: Context,
  task: Task,
  agent: Agent,
  standing: Standing | undefined,
): Conclusion {
  if (isReserved(context, task.id))
    return {
      disposition: 'deferred',
      reason: 'relaunch-open',
      detail: 'a relaunch is under way, or was interrupted',
    };
  const { open } = readLedger(context, task.id);
  if (open && open.id !== standing?.attempt?.id)
    return { disposition: 'verifying', reason: 'awaiting-record', detail: 'an attempt has yet to be judged' };
  if (standing === undefined) return { disposition: 'none', ...whyNoIncident(context, task, agent) };
  const outdated = whyOutdated(context, task, standing);
  return outdated ? concludeFrom(outdated) : standing;
}

function whyNoIncident(context: Context, task: Task, agent: Agent): Omit<Conclusion, 'disposition'> {
  const stall = readBacklog(context, task, agent);
  if (stall === undefined) return { reason: 'nothing-pending', detail: 'no instruction is waiting' };
  if (agent.state === 'unknown') return { reason: 'agent-unknown', detail: agent.reason };
  const exemption = exemptionOf(context, task, stall.ladder);
  if (exemption) return { reason: exemption.code, detail: exemption.reason };
  const { name } = stall.record;
  if (stall.step === 'gone' || stall.step === 'unanswered')
    return { reason: 'recovery-due', detail: `the next pass opens an incident for ${name}` };
  if (isGone(agent)) return { reason: 'within-grace', detail: `${name} is still inside its grace` };
  if (stall.turn.state === 'busy')
    return { reason: 'worker-busy', detail: `${name} waits while the worker is in a turn` };
  const { unanswered, cause } = stall.ladder;
  const rings = `${unanswered} of ${ladderRules(context).rings} doorbells for ${name} have gone unanswered`;
  return {
    reason: 'ladder-unspent',
    detail: cause ? `${rings}; the last could not be rung: ${cause}` : rings,
  };
}

function adviceForGone(id: string, pending: readonly string[]): string {
  return pending.length > 0
    ? `the watcher will recover it; by hand: ${relaunchCommand(id)}`
    : relaunchCommand(id);
}
