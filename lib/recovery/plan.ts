import type { Authority } from '../claims/authority.ts';
import { probeAuthority } from '../claims/authority.ts';
import { askGate, evidencedCriteria, type GateAnswer } from '../claims/completion.ts';
import { readLeaseId } from '../claims/worktree.ts';
import type { Check } from '../custody/probe.ts';
import { check, firstObstacle, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { type Backlog, exemptionOf, readBacklog } from '../inbox/backlog.ts';
import { SCREEN_MOVES } from '../inbox/ladder.ts';
import { locateRecord } from '../inbox/records.ts';
import { isCommitted } from '../lifecycle/relaunch/steps.ts';
import type { Justification, Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import { findOpenTransaction, transactionFile } from '../lifecycle/relaunch/transaction.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { readActivity } from '../worker/activity.ts';
import type { Agent } from '../worker/agent.ts';
import { watchScreen } from '../worker/screen.ts';
import { familyOf, probeOnlyWorker } from '../worker/stop.ts';
import { checkEligibility, probeBudget, probeMode, probeNoSurvivor, probeStalled } from './checks.ts';
import type { Conclusion } from './decide.ts';
import { concludeFrom, isUnresolved, judgeEnding, judgeProgress, withinPatience } from './decide.ts';
import { describeUnread, observeProgress, pendingSince, verifyWindowMs } from './progress.ts';
import type { Attempt, Incident, Standing } from './records.schema.ts';
import type { Account } from './records.ts';
import { incidentFor, readLedger, standingFile } from './records.ts';

/** What a pass plans from. */
export interface Situation {
  readonly task: Task;
  readonly agent: Agent;
  readonly authority: Authority;
  readonly account: Account;
  readonly standing: Standing | undefined;
}

export interface Decision extends Conclusion {
  readonly incident: Incident;
  readonly attempt?: Standing['attempt'];
}

export type Move = { readonly checks?: readonly Check[] } & (
  | { readonly kind: 'rest' }
  /** A transaction is open. */
  | { readonly kind: 'resume' }
  /** A conclusion is stored, and a crash kept it from being applied. */
  | { readonly kind: 'apply'; readonly standing: Standing }
  | { readonly kind: 'conclude'; readonly decision: Decision }
  | {
      readonly kind: 'attempt';
      readonly incident: Incident;
      readonly grounds: Omit<Justification, 'attempt' | 'snapshot'>;
    }
);

// Works out recovery's next move. It takes no lock and writes nothing, so `--dry-run` is this alone.

export async function planMove(
  context: Context,
  task: Task,
  agent: Agent,
  authority: Authority,
): Promise<Move> {
  const unfinished = isReserved(context, task.id) && planTakeover(context, task, authority);
  // It comes before anything else can fail, since the worker may be frozen.
  if (unfinished && unfinished.kind === 'resume') return unfinished;
  const standing = standingFile(context, task.id).read();
  if (standing && !standing.applied) return { kind: 'apply', standing };

  const account = readLedger(context, task.id);
  const move = unfinished || (await planAfresh(context, { task, agent, authority, account, standing }));
  if (move.kind !== 'conclude' || standing === undefined) return move;
  const isLate = context.clock.since(standing.since) >= verifyWindowMs(context);
  return { ...move, decision: withinPatience(move.decision, standing, isLate) };
}

export function isCandidate(context: Context, task: Task, { step: rung, ladder }: Backlog): boolean {
  return (rung === 'gone' || rung === 'unanswered') && exemptionOf(context, task, ladder) === undefined;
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
  const turn = readActivity(context, task);
  return turn.state === 'busy' && turn.mark !== standing.turnMark
    ? { code: 'turn-started', reason: 'the worker has started a turn' }
    : exemptionOf(context, task);
}

/** A caller without authority may thaw a worker. Once the stop has begun, the rest is left to one who has it. */
function planTakeover(context: Context, task: Task, authority: Authority): Move {
  const open = findOpenTransaction(context, task.id);
  const attempt = readLedger(context, task.id).open;
  const isHalfway = open && open.tx === attempt?.tx && (isCommitted(open) || isRechecking(open));
  const proof = isHalfway ? probeAuthority(context, task.id, authority) : undefined;
  return attempt && proof && proof.answer !== 'yes'
    ? { kind: 'conclude', decision: { ...concludeFrom(proof), incident: attempt.incident } }
    : { kind: 'resume' };
}

/** A resumed stop has gone back to its checks. Failing one now would not give the attempt back. */
function isRechecking({ phase, ending, signalled }: Transaction): boolean {
  return signalled && ending === null && (phase === 'reserved' || phase === 'quiesced');
}

async function planAfresh(context: Context, situation: Situation): Promise<Move> {
  const { task, agent, account, standing } = situation;
  if (account.open)
    return { kind: 'conclude', decision: await judgeAttempt(context, situation, account.open) };
  const stall = readBacklog(context, task, agent);
  if (stall && isCandidate(context, task, stall)) return assess(context, situation, stall);
  const outdated = standing && whyOutdated(context, task, standing);
  return standing && outdated
    ? { kind: 'conclude', decision: { ...concludeFrom(outdated), incident: standing.incident } }
    : { kind: 'rest' };
}

async function judgeAttempt(
  context: Context,
  { task, agent, account }: Situation,
  { incident, id, tx }: Attempt,
): Promise<Decision> {
  const file = transactionFile(context, task.id, tx);
  const state = file.readIfSound();
  const { grounds, preserved, boundAt, ending, signalled = true } = state ?? {};
  const seen =
    state &&
    grounds &&
    preserved &&
    boundAt &&
    (await observeProgress(context, task, agent, { grounds, preserved, boundAt, to: state.to }));
  const lost = {
    outcome: 'failed',
    code: 'journal-lost',
    reason: `${file.path} is damaged or unfinished`,
  } as const;
  const { outcome, ...conclusion } = seen
    ? judgeProgress(seen, incident.record, account.budget)
    : judgeEnding(ending ?? lost, signalled, account.budget);
  return { ...conclusion, incident, attempt: { id, outcome } };
}

// Puts every question to a candidate. It takes no lock and writes nothing.

export async function assess(context: Context, situation: Situation, stall: Backlog): Promise<Move> {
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
  if (obstacle) return { kind: 'conclude', checks, decision: { ...concludeFrom(obstacle), incident } };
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

function describeTrigger({ step: rung, record, ladder }: Backlog): string {
  return rung === 'gone'
    ? `${record.name} waits, and the worker is gone`
    : `${record.name} waits, and no model call followed the watcher's last ${ladder.unanswered} doorbells`;
}
