// The owner's verbs: the only ones that widen a budget or give up an operation.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { readWorktree } from '../system/git-status.ts';
import { requireSameOwner, withAccess, withLease } from './access.ts';
import { drive } from './drive.ts';
import { refetch } from './git/remote.ts';
import { gatherFacts, hashInstruction } from './instruction.ts';
import { commandFor, nextAction } from './next-action.ts';
import { type OnBranch, type Pass, requireClean, requireRunBranch } from './pass.ts';
import type { Grant, Run } from './run.schema.ts';
import { requireGate } from './settings.ts';
import { approve } from './state/approvals.ts';
import { addResumption, failOperation } from './state/episodes.ts';
import { moveHead } from './state/evidence.ts';
import { applyGrant, failedOperation, grantWanted } from './state/repairs.ts';
import { isFinal, lastPass, pendingApproval, pendingOperation, short, standingStop } from './state/run.ts';
import { clearStop } from './state/stops.ts';
import { requireRun } from './store.ts';

export type GrantRequest = Omit<Grant, 'at' | 'seq'>;

export function recoverBase(place: Workplace, id: string, thenDrive: boolean): Promise<Run> {
  return asOwner(place, id, 'run --recover-base', async (pass) => {
    const { run } = pass.ledger;
    if (standingStop(run)?.kind !== 'exhausted') throw wrongState(run, 'has not exhausted its episode');
    if (thenDrive) requireGate(pass.settings);
    const state = await recordApproval(pass, 'directly');
    if (thenDrive) await drive(pass, state);
  });
}

export function resumeAsOwner(place: Workplace, id: string | undefined): Promise<Run> {
  return asOwner(place, id, 'owner-resume', async (pass) => {
    const { ledger } = pass;
    if (isFinal(ledger.run)) throw wrongState(ledger.run, 'has ended');
    if (standingStop(ledger.run)?.kind === 'exhausted')
      return void (await recordApproval(pass, 'by resumption'));
    const instruction = hashInstruction(pass.place, ledger.run);
    ledger.save((run) => addResumption(run, instruction));
  });
}

export function grantRepair(place: Workplace, id: string | undefined, request: GrantRequest): Promise<Run> {
  return asOwner(place, id, 'grant-repair', async (pass) => {
    const { run } = pass.ledger;
    const earlier = run.repair_grants.find((grant) => grant.request === request.request);
    if (earlier) return requireSameGrant(earlier, request);
    if (grantWanted(run) !== request.kind)
      throw wrongState(run, `is not stopped for want of a ${request.kind} round`);
    const { head } = await requireCleanAt(pass, request.head);
    const stoppedAt =
      (request.kind === 'base-conflict' && failedOperation(run)?.head) || standingStop(run)?.head;
    if (head !== stoppedAt) throw wrongState(run, `stopped at ${short(stoppedAt ?? '')}, not at this HEAD`);
    if (request.pass !== lastPass(run))
      throw wrongState(run, `has had pass ${lastPass(run)}, not ${request.pass}, as its last`);
    pass.ledger.save((next, at) => applyGrant(next, { ...request, at, seq: next.seq }));
  });
}

export function abandon(place: Workplace, id: string | undefined, head: string): Promise<Run> {
  return asOwner(place, id, 'abandon', async (pass) => {
    if (standingStop(pass.ledger.run)?.kind !== 'unknown')
      throw wrongState(pass.ledger.run, 'has nothing to abandon');
    await requireCleanAt(pass, head);
    pass.ledger.save((run) => {
      if (pendingOperation(run)) failOperation(run);
      moveHead(run, head);
      clearStop(run, 'unknown');
    });
  });
}

async function asOwner(
  place: Workplace,
  id: string | undefined,
  verb: string,
  work: (pass: Pass) => Promise<void>,
): Promise<Run> {
  if (place.env.FM_BASE_SYNC_RUN !== undefined) {
    const why = 'FM_BASE_SYNC_RUN is set, so this was started by a run';
    throw new Refusal('not-the-owner', `\`${verb}\` is the owner's to give, and ${why}; nothing was changed`);
  }
  return withAccess(place, verb, async (access, latest) => {
    const run = requireRun(access.place, id);
    if (run.id !== latest?.id)
      throw new Refusal(
        'not-latest',
        `run ${run.id} is not the latest, ${latest?.id} is; nothing was changed`,
      );
    requireSameOwner(access.place, run);
    return withLease(access, run.id, async (pass) => {
      await work(pass);
      return pass.ledger.run;
    });
  });
}

/** An approval that is still pending is used again. */
async function recordApproval(pass: Pass, how: 'directly' | 'by resumption'): Promise<OnBranch> {
  const { place, ledger } = pass;
  const state = await requireCleanAt(pass, standingStop(ledger.run)?.head);
  if (pendingApproval(ledger.run)) return state;
  const facts = gatherFacts(place, ledger.run, (await refetch(pass)).tip);
  ledger.save((run, at) =>
    approve(run, facts, how === 'directly' ? null : addResumption(run, facts.instruction), at),
  );
  return state;
}

async function requireCleanAt({ place, ledger: { run } }: Pass, head: string | undefined): Promise<OnBranch> {
  const state = requireRunBranch(run, await readWorktree(place, place.repository));
  requireClean(run.worktree, state);
  if (state.head === head) return state;
  const remedy = `nothing was changed, ${commandFor(run, 'run')} looks at the new HEAD`;
  throw new Refusal('other-head', `HEAD is ${state.head}, not ${head}; ${remedy}`);
}

function requireSameGrant(earlier: Grant, request: GrantRequest): void {
  if (Object.entries(request).every(([name, value]) => earlier[name as keyof Grant] === value)) return;
  throw new Refusal(
    'request-reused',
    `request ${request.request} was already granted with other arguments; nothing was changed, use a new --request`,
  );
}

function wrongState(run: Run, problem: string): Refusal {
  return new Refusal('wrong-state', `run ${run.id} ${problem}, so nothing was changed. ${nextAction(run)}`);
}
