import type { Authority } from '../claims/authority.ts';
import { probeAuthority } from '../claims/authority.ts';
import { askGate, evidencedCriteria, type GateAnswer } from '../claims/completion.ts';
import { readLeaseId } from '../claims/worktree.ts';
import type { Check } from '../custody/probe.ts';
import { check, firstObstacle, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { SCREEN_MOVES } from '../inbox/ladder.ts';
import { isCommitted } from '../lifecycle/relaunch/steps.ts';
import type { Justification, Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import { findOpenTransaction, transactionFile } from '../lifecycle/relaunch/transaction.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from '../worker/agent.ts';
import { watchScreen } from '../worker/screen.ts';
import { familyOf, probeOnlyWorker } from '../worker/stop.ts';
import { checkEligibility, probeBudget, probeMode, probeNoSurvivor } from './checks.ts';
import type { Conclusion } from './decide.ts';
import { concludeFrom, judgeEnding, judgeProgress, whyOutdated, withinPatience } from './decide.ts';
import type { Symptom } from './kinds/kind.ts';
import { detect, kindOf } from './kinds/table.ts';
import {
  describeUnread,
  type Observation,
  observe,
  observeProgress,
  pendingSince,
  verifyWindowMs,
} from './observe.ts';
import type { Attempt, Incident, KindName, Standing } from './records.schema.ts';
import type { Account } from './records.ts';
import { incidentFor, readLedger, standingFile } from './records.ts';

/** What a pass plans from. */
interface Situation {
  readonly seen: Observation;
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
      readonly story: string;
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
  const move =
    unfinished ||
    (await planAfresh(context, { seen: observe(context, task, agent), authority, account, standing }));
  if (move.kind !== 'conclude' || standing === undefined) return move;
  const isLate = context.clock.since(standing.since) >= verifyWindowMs(context);
  return { ...move, decision: withinPatience(move.decision, standing, isLate) };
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
  const { seen, account, standing } = situation;
  if (account.open)
    return { kind: 'conclude', decision: await judgeAttempt(context, situation, account.open) };
  const symptom = detect(seen);
  if (symptom) return assess(context, situation, symptom);
  const outdated = standing && whyOutdated(seen, standing);
  return standing && outdated
    ? { kind: 'conclude', decision: { ...concludeFrom(outdated), incident: standing.incident } }
    : { kind: 'rest' };
}

async function judgeAttempt(
  context: Context,
  { seen: { task, agent }, account }: Situation,
  { incident, id, tx }: Attempt,
): Promise<Decision> {
  const file = transactionFile(context, task.id, tx);
  const state = file.readIfSound();
  const { grounds, preserved, boundAt, ending, signalled = true } = state ?? {};
  const progress =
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
  const { outcome, ...conclusion } = progress
    ? judgeProgress(progress, incident, account.budget)
    : judgeEnding(ending ?? lost, signalled, account.budget);
  return { ...conclusion, incident, attempt: { id, outcome } };
}

/** Puts every question that stands between a symptom and a stop. */
async function assess(
  context: Context,
  situation: Situation,
  symptom: Symptom & { kind: KindName },
): Promise<Move> {
  const { seen, authority, account } = situation;
  const { task, agent } = seen;
  const { clock } = context;
  const incident = incidentFor(task, symptom);
  const leaseId = readLeaseId(context, task);
  const gate = await askGate(context, task, pendingSince(context, task, incident.record));
  let screen: string | undefined;
  let criteria: string[] = [];
  const checks = [
    await check(clock, 'trigger', () => yes(symptom.trigger)),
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
    await check(clock, 'worker', () => kindOf(incident).mayStop(observe(context, task, agent))),
    await check(clock, 'survivors', () => probeNoSurvivor(context, task)),
    await check(clock, 'writers', () => probeOnlyWorker(context, task, familyOf(context, task, agent))),
    await check(clock, 'mode', () => probeMode(context)),
  ];
  const obstacle = firstObstacle(checks);
  if (obstacle) return { kind: 'conclude', checks, decision: { ...concludeFrom(obstacle), incident } };
  const grounds = {
    incident: incident.id,
    kind: symptom.kind,
    record: incident.record,
    recordWrittenMs: seen.backlog?.writtenMs ?? 0,
    turnMark: seen.activity.mark,
    ...(screen !== undefined && { screen }),
    gateInputs: gate.inputs,
    leaseId,
    homeHolder: authority.holder,
    criteria,
  };
  return { kind: 'attempt', incident, checks, grounds, story: symptom.story };
}

function probeIncomplete({ passes, reason }: GateAnswer, unread: string): Probe {
  if (passes === 'no') return yes(reason);
  return passes === 'yes' ? no('completion-passed', reason + unread) : unknown('completion-unknown', reason);
}
