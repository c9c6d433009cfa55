import type { Authority } from '../claims/authority.ts';
import { probeAuthority } from '../claims/authority.ts';
import { askGate, evidencedCriteria, type GateAnswer } from '../claims/completion.ts';
import { readLeaseId } from '../claims/worktree.ts';
import type { Check } from '../custody/probe.ts';
import { check, firstObstacle, no, type Probe, unknown, yes } from '../custody/probe.ts';
import { probeCrewStarts } from '../lifecycle/relaunch/failed-starts.ts';
import { probePreservable } from '../lifecycle/relaunch/preserve.ts';
import { isCommitted } from '../lifecycle/relaunch/steps.ts';
import type { Justification, Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import { findOpenTransaction, transactionFile } from '../lifecycle/relaunch/transaction.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from '../worker/agent.ts';
import { watchScreen } from '../worker/screen.ts';
import { familyOf, probeOnlyWorker } from '../worker/stop.ts';
import { checkEligibility, probeBudget, probeMode, probeNoSurvivor, screenMoves } from './checks.ts';
import type { Conclusion } from './decide.ts';
import { concludeFrom, dueStep, judgeEnding, judgeProgress, whyOutdated, withinPatience } from './decide.ts';
import { type Detection, detect, policyOf } from './kinds/table.ts';
import { type Observation, observe } from './observe.ts';
import { describeUnread, observeProgress, pendingSince, verifyWindowMs } from './progress.ts';
import type { Attempt, Incident, Standing } from './records.schema.ts';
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
  /** The work is looked at, to see whether the remedies so far have helped. */
  | { readonly kind: 'review'; readonly seen: Observation }
  | { readonly kind: 'prompt'; readonly seen: Observation; readonly found: Detection }
  | {
      readonly kind: 'attempt';
      readonly incident: Incident;
      readonly story: string;
      readonly resumes: boolean;
      readonly seen: Observation;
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
  const found = detect(seen);
  const step = found && dueStep(seen, found);
  const cheap: Move | undefined =
    step === 'review'
      ? { kind: 'review', seen }
      : found && (step === 'prompt' || step === 'interrupt')
        ? { kind: 'prompt', seen, found }
        : undefined;
  if (account.open) {
    const decision = await judgeAttempt(context, situation, account.open);
    return (decision.disposition === 'verifying' && cheap) || { kind: 'conclude', decision };
  }
  if (step === 'relaunch' && found?.remedy.step === 'relaunch')
    return assess(context, situation, found, found.remedy.story);
  const outdated = standing && whyOutdated(seen, standing);
  if (standing && outdated)
    return { kind: 'conclude', decision: { ...concludeFrom(outdated), incident: standing.incident } };
  return cheap ?? { kind: 'rest' };
}

async function judgeAttempt(
  context: Context,
  { seen: { task, agent }, account }: Situation,
  { incident, id, tx }: Attempt,
): Promise<Decision> {
  const file = transactionFile(context, task.id, tx);
  const state = file.readIfSound();
  const { grounds, preserved, boundAt, ending, signalled = true } = state ?? {};
  const waitedMs = boundAt ? context.clock.since(boundAt) : 0;
  const progress =
    state &&
    grounds &&
    preserved &&
    boundAt &&
    (await observeProgress(
      context,
      observe(context, task, agent),
      { grounds, preserved, boundAt, to: state.to },
      waitedMs,
    ));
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
  { seen, authority, account }: Situation,
  symptom: Detection,
  story: string,
): Promise<Move> {
  const { task, agent } = seen;
  const { clock } = context;
  const incident = incidentFor(task, symptom);
  const policy = policyOf(incident);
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
    await check(clock, 'budget', () =>
      policy.cost === 'none' && !account.problem ? yes('it costs no attempt') : probeBudget(account),
    ),
    await check(clock, 'crew', () => probeCrewStarts(context)),
    ...(await checkEligibility(context, task, authority, leaseId)),
    await check(clock, 'screen', async () => {
      if (agent.state !== 'alive' || agent.pane === undefined) return yes('the worker has none');
      screen = await watchScreen(context, task, agent.pane);
      const earlier = policy.movingScreen && seen.lastTry?.screen;
      return screen === undefined || (earlier && earlier !== screen)
        ? screenMoves(incident)
        : yes('it stands still');
    }),
    await check(clock, 'worker', () => policy.mayStop(observe(context, task, agent))),
    await check(clock, 'handover', () => probePreservable(context, task)),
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
  // Whatever ended the first successor may lie in the conversation.
  const resumes =
    seen.isTended && !policy.startsFresh && (policy.cost === 'none' || account.budget.used === 0);
  return { kind: 'attempt', incident, checks, grounds, story, resumes, seen };
}

function probeIncomplete({ passes, reason }: GateAnswer, unread: string): Probe {
  if (passes === 'no') return yes(reason);
  return passes === 'yes' ? no('completion-passed', reason + unread) : unknown('completion-unknown', reason);
}
