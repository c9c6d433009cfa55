// One pass of recovery: plan without a lock, then make the move under the task's locks if nothing has changed.

import type { Authority } from '../claims/authority.ts';
import type { Check } from '../custody/probe.ts';
import { preflight } from '../relaunch/preflight.ts';
import {
  beginTransaction,
  findOpenTransaction,
  finishTransaction,
  withLifecycleLocks,
} from '../relaunch/transaction.ts';
import { manualWarden } from '../relaunch/wardens.ts';
import { timestamp } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { randomToken } from '../system/system.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { loadTask, type Task } from '../task/task.ts';
import { noteChecks, noteEvents } from '../task/timeline.ts';
import { type Agent, lookAtAgent } from '../worker/agent.ts';
import { wasExited } from '../worker/binding.ts';
import { automaticWarden } from './checks.ts';
import { handoverNote } from './handover.ts';
import { readAccount } from './ledger.ts';
import type { Move } from './move.ts';
import { planMove } from './plan.ts';
import { pruneEvidence } from './prune.ts';
import type { Incident } from './records.schema.ts';
import { incidentFile, snapshotFile, standingFile } from './records.ts';
import { applyStanding, isNews, storeFinding } from './standing.ts';

// Resume, apply, attempt, conclude, and room for rivals to get in between.
const MAX_MOVES = 8;

/** Safe to run at any time, and many times at once. False if another action has the task. */
export async function recoverOnce(context: Context, id: string, authority: Authority): Promise<boolean> {
  for (let moves = 0; moves < MAX_MOVES; moves++) {
    const task = loadTask(context, id);
    const before = stampOf(context, task);
    const agent = await lookAtAgent(context, task);
    const move = await planMove(context, task, agent, authority);
    if (move.kind === 'rest' || (move.kind === 'conclude' && !isNews(context, task, move.finding)))
      return true;
    try {
      const isMade = await withLifecycleLocks(context, id, async () => {
        if (stampOf(context, loadTask(context, id)) !== before) return false;
        pruneEvidence(context, task);
        await makeMove(context, task, agent, move, authority);
        return true;
      });
      if (isMade && move.kind === 'conclude') return true;
    } catch (error) {
      if (error instanceof Refusal && error.code === 'lock-busy') return false;
      throw error;
    }
  }
  return false;
}

async function makeMove(
  context: Context,
  task: Task,
  agent: Agent,
  move: Move,
  authority: Authority,
): Promise<void> {
  switch (move.kind) {
    case 'rest':
      return;
    case 'resume':
      return resume(context, task.id, authority);
    case 'apply':
      return applyStanding(context, task, move.standing);
    case 'conclude': {
      const snapshot = move.checks
        ? publishSnapshot(context, task, move.finding.incident, move.checks)
        : null;
      return applyStanding(context, task, storeFinding(context, task, move.finding, snapshot));
    }
    case 'attempt': {
      const snapshot = publishSnapshot(context, task, move.incident, move.checks ?? []);
      const grounds = { ...move.grounds, snapshot, attempt: `att-${randomToken(context, 8)}` };
      const cause =
        agent.state === 'alive' ? 'was running, but started no turn for' : 'ended without handling';
      const note = await handoverNote(
        context,
        task,
        `This relaunch was automatic: the earlier worker ${cause} ${grounds.record}.`,
      );
      beginTransaction(context, { task, agent, profile: await preflight(context, task), note, grounds });
      return resume(context, task.id, authority);
    }
  }
}

async function resume(context: Context, id: string, authority: Authority): Promise<void> {
  const grounds = findOpenTransaction(context, id)?.grounds;
  await finishTransaction(
    context,
    id,
    grounds ? automaticWarden(context, authority, grounds) : manualWarden(context),
  );
}

/** Publishes the incident, unless a rival has, and this observation of it. */
function publishSnapshot(context: Context, task: Task, incident: Incident, checks: readonly Check[]): string {
  const trigger = checks[0]?.reason ?? '';
  const opened = {
    version: 1,
    ...incident,
    task: task.id,
    openedAt: timestamp(context.clock),
    trigger,
  } as const;
  if (incidentFile(context, task.id, incident.id).create(opened)) {
    noteEvents(context, task.id, { kind: 'incident', text: trigger, incident: incident.id });
  }
  const id = `snap-${randomToken(context, 8)}`;
  snapshotFile(context, task.id, id).write({ version: 1, id, incident: incident.id, checks: [...checks] });
  noteChecks(context, task.id, checks.slice(1), incident.id);
  return id;
}

/** Changes whenever another pass or a person has acted, which makes a plan out of date. */
function stampOf(context: Context, task: Task): string {
  const { id, generation } = task;
  const standing = standingFile(context, id).readIfSound();
  return JSON.stringify([
    generation,
    isReserved(context, id),
    findOpenTransaction(context, id)?.phase,
    wasExited(context, task),
    standing,
    readAccount(context, id).attempts,
  ]);
}
