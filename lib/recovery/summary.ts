// A task's state, for `status`, `recover` and the fleet view. It only reads.

import { summarizeSync } from '../base-sync/store.ts';
import { ladderRules } from '../inbox/backlog.ts';
import { transactionFile } from '../lifecycle/relaunch/transaction.ts';
import { summarizeSweep } from '../pr-sweep/sweep.ts';
import { findRepository } from '../system/git.ts';
import type { Cause } from '../system/reasons.ts';
import { isReserved } from '../task/custody.ts';
import { summarizeFollowing } from '../task/following.ts';
import type { Context } from '../task/home.ts';
import { isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { type Conclusion, concludeFrom, nextAction, relaunchCommand, whyOutdated } from './decide.ts';
import { detect } from './kinds/table.ts';
import type { Observation } from './observe.ts';
import type { Incident, Standing, Summary, TaskFacts } from './records.schema.ts';
import { evidencePath, readLedger, standingFile } from './records.ts';

/** It starts no program. */
export function readTaskFacts(context: Context, seen: Observation): TaskFacts {
  const { worktree } = seen.task;
  const repository = worktree === '' ? undefined : findRepository(context.disk, worktree);
  return {
    worker: summarize(context, seen),
    base_sync: (repository && summarizeSync(context, repository)) ?? null,
    pr_sweep: (repository && summarizeSweep(context, repository)) ?? null,
    following: summarizeFollowing(context, seen.task),
  };
}

/** `passing` is what this one call found and did not store, such as a busy lock or a dry run's result. */
export function summarize(
  context: Context,
  seen: Observation,
  passing?: Conclusion & { incident?: Incident },
): Summary {
  const { task, agent } = seen;
  const { id } = task;
  const standing = standingFile(context, id).read();
  const { attempts, budget, open } = readLedger(context, id);
  const conclusion = passing ?? conclusionOf(context, seen, standing);
  const evidence = standing && evidencePath(context, id, standing.incident.id);
  const isOver = ['none', 'cancelled', 'recovered'].includes(conclusion.disposition);
  const needsWorker = isOver && isGone(agent) && !wasExited(context, task);
  return {
    task: id,
    generation: task.generation,
    agent: agent.state,
    agent_detail: agent.reason,
    turn: agent.state === 'alive' ? seen.activity.state : 'unknown',
    pending: [...seen.pending],
    incident: passing?.incident ?? open?.incident ?? standing?.incident ?? null,
    disposition: conclusion.disposition,
    reason: conclusion.reason,
    detail: conclusion.detail,
    next_action: needsWorker ? adviceForGone(context, seen) : nextAction(context, task, conclusion),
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

function conclusionOf(context: Context, seen: Observation, standing: Standing | undefined): Conclusion {
  const { task } = seen;
  if (isReserved(context, task.id))
    return concludeFrom({ code: 'relaunch-open', reason: 'a relaunch is under way, or was interrupted' });
  const { open } = readLedger(context, task.id);
  if (open && open.id !== standing?.attempt?.id)
    return concludeFrom({ code: 'awaiting-record', reason: 'an attempt has yet to be judged' });
  if (standing === undefined) return { ...concludeFrom(whyNoIncident(context, seen)), disposition: 'none' };
  const outdated = whyOutdated(seen, standing);
  return outdated ? concludeFrom(outdated) : standing;
}

function whyNoIncident(context: Context, seen: Observation): Cause {
  const { agent, activity, backlog, exemption } = seen;
  const found = detect(seen);
  if (found?.remedy.step === 'relaunch' && found.dueInMs === 0)
    return { code: 'recovery-due', reason: `the next pass opens an incident: ${found.trigger}` };
  if (backlog === undefined) return { code: 'nothing-pending', reason: 'no instruction is waiting' };
  if (agent.state === 'unknown') return { code: 'agent-unknown', reason: agent.reason };
  if (exemption) return exemption;
  const { name } = backlog.record;
  if (isGone(agent)) return { code: 'within-grace', reason: `${name} is still inside its grace` };
  if (activity.state === 'busy')
    return { code: 'worker-busy', reason: `${name} waits while the worker is in a turn` };
  const { unanswered, cause } = backlog.ladder;
  const rings = `${unanswered} of ${ladderRules(context).rings} doorbells for ${name} have gone unanswered`;
  return { code: 'ladder-unspent', reason: cause ? `${rings}; the last could not be rung: ${cause}` : rings };
}

function adviceForGone({ host }: Context, seen: Observation): string {
  const command = relaunchCommand(seen.task.id, host.upkeep === undefined);
  const isDue = seen.pending.length > 0 || detect(seen)?.remedy.step === 'relaunch';
  return isDue ? `the watcher will recover it; by hand: ${command}` : command;
}
