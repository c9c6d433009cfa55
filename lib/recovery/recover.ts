// What `fm-control recover` runs. A pass plans without a lock, then makes its move under the task's locks if nothing
// has changed.
import type { Authority } from '../claims/authority.ts';
import type { Check } from '../custody/probe.ts';
import { manualGuard } from '../lifecycle/relaunch/by-hand.ts';
import { preflight } from '../lifecycle/relaunch/preflight.ts';
import {
  beginTransaction,
  findOpenTransaction,
  finishTransaction,
  withLifecycleLocks,
} from '../lifecycle/relaunch/transaction.ts';
import { timestamp } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { randomToken } from '../system/system.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { busyTurnLimitMs } from '../task/settings.ts';
import { loadTask, type Task } from '../task/task.ts';
import { noteChecks, noteEvents } from '../task/timeline.ts';
import { type Agent, lookAtAgent } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { automaticGuard } from './checks.ts';
import { applyStanding, isNews, storeDecision } from './conclude.ts';
import { concludeFrom } from './decide.ts';
import { detect } from './kinds/table.ts';
import { handoverNote } from './manual.ts';
import { startDelivery } from './notices.ts';
import type { Observation } from './observe.ts';
import { observe } from './observe.ts';
import type { Move } from './plan.ts';
import { planMove } from './plan.ts';
import { verifyWindowMs } from './progress.ts';
import { countBoot, noConsent, promptWorker, reviewWork } from './prompt.ts';
import type { Incident, Summary } from './records.schema.ts';
import { incidentFile, pruneEvidence, readLedger, snapshotFile, standingFile, triedFile } from './records.ts';
import { summarize } from './summary.ts';

const BUSY = concludeFrom({ code: 'task-locked', reason: 'another action is working on the task' });
const WOULD_RELAUNCH = concludeFrom({
  code: 'would-relaunch',
  reason: 'every check passes, so a real run would relaunch the worker',
});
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
    const summary = summarize(
      context,
      observe(context, task, await lookAtAgent(context, task)),
      hadTask ? undefined : BUSY,
    );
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
  const summary = summarize(
    context,
    observe(context, task, agent),
    move.kind === 'conclude' ? move.decision : attempt,
  );
  return {
    ...summary,
    ...(attempt && { next_action: `fm-control ${task.id} recover` }),
    checks: [...(move.checks ?? [])],
  };
}

// Resume, apply, review, attempt, conclude, and room for rivals to get in between.
const MAX_MOVES = 10;

/** Safe to run at any time, and many times at once. False if another action has the task. */
async function recoverOnce(context: Context, id: string, authority: Authority): Promise<boolean> {
  let wasHeldUp = false;
  for (let moves = 0; moves < MAX_MOVES; moves++) {
    const task = loadTask(context, id);
    const before = stampOf(context, task);
    const agent = await lookAtAgent(context, task);
    const move = await planMove(context, task, agent, authority);
    if (
      move.kind === 'rest' ||
      (move.kind === 'prompt' && wasHeldUp) ||
      (move.kind === 'conclude' && !isNews(context, task, move.decision))
    )
      return true;
    try {
      const isMade = await withLifecycleLocks(context, id, async () => {
        if (stampOf(context, loadTask(context, id)) !== before) return false;
        pruneEvidence(context, task);
        await makeMove(context, task, agent, move, authority);
        return true;
      });
      wasHeldUp = isMade && move.kind === 'prompt' && triedFile(context, id).read()?.obstacle !== null;
      if (
        isMade &&
        move.kind === 'conclude' &&
        !(move.decision.attempt && move.decision.disposition === 'cancelled')
      )
        return true;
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
    case 'review':
      return reviewWork(context, move.seen);
    case 'prompt':
      return promptWorker(context, move.seen, move.found, authority);
    case 'resume':
      return resume(context, task.id, authority);
    case 'apply':
      return applyStanding(context, task, move.standing);
    case 'conclude': {
      const snapshot = move.checks
        ? publishSnapshot(context, observe(context, task, agent), move.decision.incident, move.checks)
        : null;
      return applyStanding(context, task, storeDecision(context, task, move.decision, snapshot));
    }
    case 'attempt': {
      const snapshot = publishSnapshot(context, move.seen, move.incident, move.checks ?? []);
      const grounds = { ...move.grounds, snapshot, attempt: `att-${randomToken(context, 8)}` };
      const note = await handoverNote(
        context,
        task,
        `This relaunch was automatic: the earlier worker ${move.story}.${move.seen.isTended ? ` ${noConsent(context, task.id)}` : ''}`,
      );
      const profile = await preflight(context, task);
      if (move.incident.kind === 'rebooted') countBoot(context, move.seen);
      beginTransaction(context, { task, agent, profile, note, grounds, resumes: move.resumes });
      return resume(context, task.id, authority);
    }
  }
}

async function resume(context: Context, id: string, authority: Authority): Promise<void> {
  const grounds = findOpenTransaction(context, id)?.grounds;
  await finishTransaction(
    context,
    id,
    grounds ? automaticGuard(context, authority, grounds) : manualGuard(context),
  );
}

/** Publishes the incident, unless a rival has, and this observation of it. */
function publishSnapshot(
  context: Context,
  seen: Observation,
  incident: Incident,
  checks: readonly Check[],
): string {
  const { task } = seen;
  const trigger = checks[0]?.reason ?? '';
  const opened = {
    version: 1,
    ...incident,
    task: task.id,
    openedAt: timestamp(context.clock),
    trigger,
  } as const;
  if (incidentFile(context, task.id, incident.id).create(opened)) {
    noteEvents(context, task.id, {
      kind: 'incident',
      text: trigger,
      incident: incident.id,
      code: detect(seen)?.code,
      stillMs: seen.stillMs,
    });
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
    readLedger(context, id).attempts,
    triedFile(context, id).readIfSound(),
  ]);
}
