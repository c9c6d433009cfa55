// Works out recovery's next move. It takes no lock and writes nothing, so `--dry-run` is this alone.

import { type Authority, probeAuthority } from '../claims/authority.ts';
import { locateRecord } from '../inbox/records.ts';
import { exemptionOf, readStall, type Stall } from '../inbox/stall.ts';
import { isCommitted } from '../relaunch/phases.ts';
import type { Transaction } from '../relaunch/transaction.schema.ts';
import { findOpenTransaction, transactionFile } from '../relaunch/transaction.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { readTurn } from '../worker/activity.ts';
import type { Agent } from '../worker/agent.ts';
import { assess } from './assess.ts';
import { concludeFrom, isUnresolved, judgeEnding, judgeProgress, withinPatience } from './decide.ts';
import { readAccount } from './ledger.ts';
import type { Finding, Move, Situation } from './move.ts';
import { observeProgress, verifyWindowMs } from './progress.ts';
import type { Attempt, Standing } from './records.schema.ts';
import { standingFile } from './records.ts';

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

  const account = readAccount(context, task.id);
  const move = unfinished || (await planAfresh(context, { task, agent, authority, account, standing }));
  if (move.kind !== 'conclude' || standing === undefined) return move;
  const isLate = context.clock.since(standing.since) >= verifyWindowMs(context);
  return { ...move, finding: withinPatience(move.finding, standing, isLate) };
}

export function isCandidate(context: Context, task: Task, { rung, ladder }: Stall): boolean {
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
  const turn = readTurn(context, task);
  return turn.state === 'busy' && turn.mark !== standing.turnMark
    ? { code: 'turn-started', reason: 'the worker has started a turn' }
    : exemptionOf(context, task);
}

/** A caller without authority may thaw a worker. Once the stop has begun, the rest is left to one who has it. */
function planTakeover(context: Context, task: Task, authority: Authority): Move {
  const open = findOpenTransaction(context, task.id);
  const attempt = readAccount(context, task.id).open;
  const isHalfway = open && open.tx === attempt?.tx && (isCommitted(open) || isRechecking(open));
  const proof = isHalfway ? probeAuthority(context, task.id, authority) : undefined;
  return attempt && proof && proof.answer !== 'yes'
    ? { kind: 'conclude', finding: { ...concludeFrom(proof), incident: attempt.incident } }
    : { kind: 'resume' };
}

/** A resumed stop has gone back to its checks. Failing one now would not give the attempt back. */
function isRechecking({ phase, ending, signalled }: Transaction): boolean {
  return signalled && ending === null && (phase === 'reserved' || phase === 'quiesced');
}

async function planAfresh(context: Context, situation: Situation): Promise<Move> {
  const { task, agent, account, standing } = situation;
  if (account.open)
    return { kind: 'conclude', finding: await judgeAttempt(context, situation, account.open) };
  const stall = readStall(context, task, agent);
  if (stall && isCandidate(context, task, stall)) return assess(context, situation, stall);
  const outdated = standing && whyOutdated(context, task, standing);
  return standing && outdated
    ? { kind: 'conclude', finding: { ...concludeFrom(outdated), incident: standing.incident } }
    : { kind: 'rest' };
}

async function judgeAttempt(
  context: Context,
  { task, agent, account }: Situation,
  { incident, id, tx }: Attempt,
): Promise<Finding> {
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
