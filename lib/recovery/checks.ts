// The questions that stand between an incident and a stop. Only a yes to all of them permits it.

import { isReport } from '../agents/hooks.ts';
import { type Authority, probeAuthority } from '../claims/authority.ts';
import { checkCustody } from '../claims/claims.ts';
import { gateInputs } from '../claims/completion.ts';
import { reservePipeline } from '../claims/reservation.ts';
import { probeWorktree } from '../claims/worktree.ts';
import { formatBudget, isSpent } from '../custody/budget.ts';
import type { Identity } from '../custody/identity.ts';
import { type Check, check, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { recoveryMode } from '../inbox/backlog.ts';
import { SCREEN_MOVES } from '../inbox/ladder.ts';
import { wasReceived } from '../inbox/native-doorbell.ts';
import { preflight, requireRelaunchable } from '../lifecycle/relaunch/preflight.ts';
import type { Guard } from '../lifecycle/relaunch/steps.ts';
import type { Justification, Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from '../worker/agent.ts';
import { readWorkerRecord } from '../worker/record.ts';
import { lookAboveBox } from '../worker/screen.ts';
import { areGone } from '../worker/stop.ts';
import { policyOf } from './kinds/table.ts';
import { observe } from './observe.ts';
import type { Incident } from './records.schema.ts';
import { type Account, incidentFor, reserveAttempt } from './records.ts';

/** Asked before the reservation, and again under it with the worker frozen. */
export async function checkEligibility(
  context: Context,
  task: Task,
  authority: Authority,
  leaseId: string | null,
): Promise<Check[]> {
  const { clock } = context;
  const [binding, custody, launchable] = await Promise.all([
    check(clock, 'binding', () => probeWorktree(context, task, leaseId)),
    checkCustody(context, task),
    check(clock, 'preflight', async () =>
      yes(`${(await preflight(context, task)).executable} can be launched`),
    ),
  ]);
  const allowed = await check(clock, 'authority', () => {
    requireRelaunchable(context, task);
    return probeAuthority(context, task.id, authority);
  });
  return [allowed, binding, ...custody, launchable];
}

export function screenMoves(incident: Pick<Incident, 'kind'>): Probe {
  const { code, reason } = policyOf(incident).movingScreen ?? { code: 'worker-active', reason: SCREEN_MOVES };
  return no(code, reason);
}

export function probeBudget({ budget, problem }: Account): Probe {
  if (problem !== undefined)
    return unknown('ledger-damaged', `${problem}; it counts as spent, and was left as it is`);
  return isSpent(budget)
    ? no('budget-exhausted', 'both automatic relaunches are spent')
    : yes(`${formatBudget(budget)} attempts used`);
}

/** A process that outlived one stop would outlive the next, and cost the last attempt. */
export function probeNoSurvivor(context: Context, task: Task): Probe {
  const survivor = readWorkerRecord(context, task)?.survivors.find(
    (identity) => !areGone(context, [identity]),
  );
  return survivor
    ? no('writer-survived', `pid ${survivor.pid} outlived an earlier stop; end it`)
    : yes('no process has outlived a stop');
}

export function probeMode(context: Context): Probe {
  const mode = recoveryMode(context);
  if (mode === 'on') return yes('config/auto-recovery is on');
  return mode === 'off'
    ? no('recovery-off', 'config/auto-recovery is off')
    : no('observe-only', 'the worker would be relaunched, but config/auto-recovery is observe');
}

export function automaticGuard(context: Context, authority: Authority, grounds: Justification): Guard {
  const { clock } = context;
  return {
    async reserve(task, { tx, from, to }): Promise<void> {
      const incident = incidentFor({ ...task, generation: from.generation }, grounds);
      const attempt = { id: grounds.attempt, tx, incident, snapshot: grounds.snapshot, to_generation: to.id };
      reserveAttempt(context, task.id, {
        ...attempt,
        outcome: 'open',
        detail: '',
        ...(policyOf(grounds).cost === 'none' && { isFree: true }),
      });
      await reservePipeline(context, task, tx);
    },
    async checkBeforeStop(task, agent, state): Promise<Check[]> {
      const eligibility = await checkEligibility(context, task, authority, grounds.leaseId);
      return [
        await check(clock, 'still-stalled', () => probeUnchanged(context, task, agent, grounds, state)),
        await check(clock, 'worker', () => policyOf(grounds).mayStop(observe(context, task, agent))),
        ...eligibility,
        await check(clock, 'mode', () => probeMode(context)),
      ];
    },
    checkBeforeLaunch: (task) => checkEligibility(context, task, authority, grounds.leaseId),
  };
}

async function probeUnchanged(
  context: Context,
  task: Task,
  agent: Agent,
  grounds: Justification,
  { frozen, family }: Transaction,
): Promise<Probe> {
  // First, because it takes time.
  const screen = agent.state === 'alive' && agent.pane && (await lookAboveBox(context, task, agent.pane));
  const seen = observe(context, task, agent);
  const holds = policyOf(grounds).stillHolds(incidentFor(task, grounds), seen);
  if (holds.answer !== 'yes') return holds;
  if (
    agent.state === 'alive' &&
    (seen.activity.mark !== grounds.turnMark ||
      (grounds.record !== null && wasReceived(context, task, grounds.record)))
  )
    return no('turn-started', 'the worker has started a turn after all');
  const isHook = ({ pid }: Identity): boolean =>
    pid !== family.agent?.pid && isReport(context.processes.arguments(pid));
  const hook = agent.state === 'alive' && family.members.find(isHook);
  if (hook) return no('hook-running', `the worker's hook (pid ${hook.pid}) may be about to report a turn`);
  if (screen && screen.digest !== grounds.screen) return screenMoves(grounds);
  if (seen.exemption) return no(seen.exemption.code, seen.exemption.reason);
  if (gateInputs(context, task) !== grounds.gateInputs)
    return no('gate-inputs-changed', "the task's status or evidence has changed");
  return yes(
    `nothing has changed since the incident (checked ${frozen.length > 0 ? 'with the worker frozen' : 'without a freeze'})`,
  );
}
