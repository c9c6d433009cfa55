// Works out recovery's next move. It takes no lock and writes nothing, so `--dry-run` is this alone.
import { type Check, check, firstObstacle, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { locateRecord } from '../inbox/records.ts';
import { ringsMade } from '../inbox/rungs.ts';
import { exemptionOf, readStall, type Stall } from '../inbox/stall.ts';
import type { Grounds } from '../relaunch/transaction.schema.ts';
import { transactionFile } from '../relaunch/transaction.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Authority } from '../verdict/authority.ts';
import { readLeaseId } from '../verdict/binding.ts';
import { askGate, evidencedCriteria, type GateAnswer } from '../verdict/completion.ts';
import type { Agent } from '../worker/agent.ts';
import { readTurn } from '../worker/turn.ts';
import { familyOf, probeOnlyWorker } from '../worker/writers.ts';
import { checkEligibility, probeBudget, probeMode, probeNoSurvivor, probeStalled } from './checks.ts';
import { type Conclusion, concludeFrom, isUnresolved, judgeEnding, judgeProgress } from './decide.ts';
import { type Account, readAccount } from './ledger.ts';
import { observeProgress, verifyWindowMs } from './progress.ts';
import type { Attempt, Incident, Standing } from './records.schema.ts';
import { incidentFor, standingFile } from './records.ts';

export interface Finding extends Conclusion {
  readonly incident: Incident;
  readonly attempt?: Standing['attempt'];
}

export type Move = { readonly checks?: readonly Check[] } & (
  | { readonly kind: 'rest' }
  /** A transaction is open. */
  | { readonly kind: 'resume' }
  /** A conclusion is stored, and a crash kept it from being applied. */
  | { readonly kind: 'apply'; readonly standing: Standing }
  | { readonly kind: 'conclude'; readonly finding: Finding }
  | {
      readonly kind: 'attempt';
      readonly incident: Incident;
      readonly grounds: Omit<Grounds, 'attempt' | 'snapshot'>;
    }
);

interface Situation {
  readonly task: Task;
  readonly agent: Agent;
  readonly account: Account;
  readonly standing: Standing | undefined;
}

export async function planMove(
  context: Context,
  task: Task,
  agent: Agent,
  authority: Authority,
): Promise<Move> {
  if (isReserved(context, task.id)) return { kind: 'resume' };
  const standing = standingFile(context, task.id).read();
  if (standing && !standing.applied) return { kind: 'apply', standing };
  const situation = { task, agent, standing, account: readAccount(context, task.id) };
  if (situation.account.open)
    return { kind: 'conclude', finding: await judgeAttempt(context, situation, situation.account.open) };

  const stall = readStall(context, task, agent);
  if (stall && isCandidate(context, task, stall)) return assess(context, situation, stall, authority);
  const outdated = standing && whyOutdated(context, task, standing);
  return standing && outdated
    ? { kind: 'conclude', finding: { ...concludeFrom(outdated, false), incident: standing.incident } }
    : { kind: 'rest' };
}

export function isCandidate(context: Context, task: Task, { rung }: Stall): boolean {
  return (rung === 'gone' || rung === 'unanswered') && exemptionOf(context, task) === undefined;
}

/** Why an incident that was still waiting for something no longer is. */
export function whyOutdated(
  context: Context,
  task: Task,
  standing: Standing,
): { code: string; reason: string } | undefined {
  const { record } = standing.incident;
  if (!isUnresolved(standing)) return undefined;
  if (locateRecord(context, task.id, record)?.handled !== false)
    return { code: 'record-handled', reason: `${record} has been handled` };
  if (task.generation !== standing.generation)
    return { code: 'worker-replaced', reason: 'someone else has relaunched the task' };
  const hasTurned =
    readTurn(context, task).state === 'busy' && readTurn(context, task).mark !== standing.turnMark;
  return hasTurned
    ? { code: 'turn-started', reason: 'the worker has started a turn' }
    : exemptionOf(context, task);
}

async function judgeAttempt(
  context: Context,
  { task, agent, account }: Situation,
  attempt: Attempt,
): Promise<Finding> {
  const { incident, id, tx } = attempt;
  const file = transactionFile(context, task.id, tx);
  const state = file.readIfSound();
  const { grounds, preserved, boundAt, ending, signalled = true } = state ?? {};
  const lost = {
    outcome: 'failed',
    code: 'journal-lost',
    reason: `${file.path} is damaged or unfinished`,
  } as const;
  const { outcome, ...conclusion } =
    state && grounds && preserved && boundAt
      ? judgeProgress(
          await observeProgress(context, task, agent, { ...state, grounds, preserved, boundAt }),
          incident.record,
          account.budget,
        )
      : judgeEnding(ending ?? lost, signalled, account.budget);
  return { ...conclusion, incident, attempt: { id, outcome } };
}

async function assess(
  context: Context,
  situation: Situation,
  stall: Stall,
  authority: Authority,
): Promise<Move> {
  const { task, agent, account, standing } = situation;
  const { clock } = context;
  const incident = incidentFor(task, stall.record.name);
  const leaseId = readLeaseId(context, task);
  const gate = await askGate(context, task, stall.writtenMs);
  let criteria: string[] = [];
  const checks = [
    await check(clock, 'trigger', () => yes(describeTrigger(stall))),
    await check(clock, 'incomplete', async () => {
      criteria = gate.passes === 'no' ? await evidencedCriteria(context, task) : [];
      return probeIncomplete(gate);
    }),
    await check(clock, 'budget', () => probeBudget(account)),
    ...(await checkEligibility(context, task, authority, leaseId)),
    await check(clock, 'worker', () => probeStalled(context, task, agent)),
    await check(clock, 'survivors', () => probeNoSurvivor(context, task)),
    await check(clock, 'writers', () => probeOnlyWorker(context, task, familyOf(context, task, agent))),
    await check(clock, 'mode', () => probeMode(context)),
  ];
  const obstacle = firstObstacle(checks);
  if (obstacle === undefined) {
    const seen = {
      record: incident.record,
      recordWrittenMs: stall.writtenMs,
      turnMark: stall.turn.mark,
      gateInputs: gate.inputs,
    };
    return {
      kind: 'attempt',
      incident,
      checks,
      grounds: { incident: incident.id, ...seen, leaseId, homeHolder: authority.holder, criteria },
    };
  }
  const conclusion: Conclusion =
    gate.passes === 'yes'
      ? { disposition: 'completed', reason: obstacle.code, detail: obstacle.reason }
      : concludeFrom(obstacle, isOutOfPatience(context, standing, incident, obstacle.code));
  return { kind: 'conclude', checks, finding: { ...conclusion, incident } };
}

function probeIncomplete({ passes, reason }: GateAnswer): Probe {
  if (passes === 'no') return yes(reason);
  return passes === 'yes' ? no('completion-passed', reason) : unknown('completion-unknown', reason);
}

function describeTrigger({ rung, record, ladder }: Stall): string {
  return rung === 'gone'
    ? `${record.name} waits, and the worker is gone`
    : `${record.name} waits, and no turn followed the last ${ladder.unanswered} of ${ringsMade(ladder)} doorbells`;
}

/** An incident is deferred for as long as a successor would be given, and then escalated. */
function isOutOfPatience(
  context: Context,
  standing: Standing | undefined,
  incident: Incident,
  code: string,
): boolean {
  if (standing?.incident.id !== incident.id || standing.reason !== code) return false;
  return (
    standing.disposition === 'escalated' || context.clock.since(standing.since) >= verifyWindowMs(context)
  );
}
