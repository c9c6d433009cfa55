// Puts every question to a candidate. It takes no lock and writes nothing.

import { askGate, evidencedCriteria, type GateAnswer } from '../claims/completion.ts';
import { readLeaseId } from '../claims/worktree.ts';
import { check, firstObstacle, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { SCREEN_MOVES } from '../inbox/rungs.ts';
import type { Stall } from '../inbox/stall.ts';
import type { Context } from '../task/home.ts';
import { watchScreen } from '../worker/screen.ts';
import { familyOf, probeOnlyWorker } from '../worker/writers.ts';
import { checkEligibility, probeBudget, probeMode, probeNoSurvivor, probeStalled } from './checks.ts';
import { concludeFrom } from './decide.ts';
import type { Move, Situation } from './move.ts';
import { describeUnread, pendingSince } from './progress.ts';
import { incidentFor } from './records.ts';

export async function assess(context: Context, situation: Situation, stall: Stall): Promise<Move> {
  const { task, agent, authority, account } = situation;
  const { clock } = context;
  const incident = incidentFor(task, stall.record.name);
  const leaseId = readLeaseId(context, task);
  const gate = await askGate(context, task, pendingSince(context, task, stall.record.name));
  let screen: string | undefined;
  let criteria: string[] = [];
  const checks = [
    await check(clock, 'trigger', () => yes(describeTrigger(stall))),
    await check(clock, 'incomplete', async () => {
      criteria = gate.passes === 'no' ? await evidencedCriteria(context, task) : [];
      return probeIncomplete(gate, describeUnread(context, task));
    }),
    await check(clock, 'budget', () => probeBudget(account)),
    ...(await checkEligibility(context, task, authority, leaseId)),
    await check(clock, 'screen', async () => {
      if (agent.state !== 'alive' || agent.pane === undefined) return yes('the worker has none');
      screen = await watchScreen(context, task, agent.pane);
      return screen === undefined ? no('worker-active', SCREEN_MOVES) : yes('it stands still');
    }),
    await check(clock, 'worker', () => probeStalled(context, task, agent)),
    await check(clock, 'survivors', () => probeNoSurvivor(context, task)),
    await check(clock, 'writers', () => probeOnlyWorker(context, task, familyOf(context, task, agent))),
    await check(clock, 'mode', () => probeMode(context)),
  ];
  const obstacle = firstObstacle(checks);
  if (obstacle) return { kind: 'conclude', checks, finding: { ...concludeFrom(obstacle), incident } };
  const grounds = {
    incident: incident.id,
    record: incident.record,
    recordWrittenMs: stall.writtenMs,
    turnMark: stall.turn.mark,
    ...(screen !== undefined && { screen }),
    gateInputs: gate.inputs,
    leaseId,
    homeHolder: authority.holder,
    criteria,
  };
  return { kind: 'attempt', incident, checks, grounds };
}

function probeIncomplete({ passes, reason }: GateAnswer, unread: string): Probe {
  if (passes === 'no') return yes(reason);
  return passes === 'yes' ? no('completion-passed', reason + unread) : unknown('completion-unknown', reason);
}

function describeTrigger({ rung, record, ladder }: Stall): string {
  return rung === 'gone'
    ? `${record.name} waits, and the worker is gone`
    : `${record.name} waits, and no model call followed the watcher's last ${ladder.unanswered} doorbells`;
}
