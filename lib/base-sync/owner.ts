// The owner's verbs: the only ones that widen a budget or give up an operation.
import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { drive } from './drive.ts';
import { refetch } from './git.ts';
import {
  type OnBranch,
  type Pass,
  readRunBranch,
  requireClean,
  requireOwner,
  requireSameOwner,
  withAccess,
  withLease,
} from './pass.ts';
import { commandFor, nextAction } from './report.ts';
import type { RepairGrant, Run } from './run.schema.ts';
import { gatherFacts, hashInstruction, settingsForRun } from './settings.ts';
import { addResumption, approve, failOperation } from './state/episodes.ts';
import {
  clearStop,
  currentStop,
  isFinal,
  lastPass,
  pendingApproval,
  pendingOperation,
  short,
} from './state/run.ts';
import { applyGrant, failedOperation, grantWanted, moveHead } from './state/verdicts.ts';
import { requireRun } from './store.ts';

/** What is left out is taken from the stop. */
export type GrantRequest = Pick<RepairGrant, 'head' | 'request'> & Partial<Omit<RepairGrant, 'at' | 'seq'>>;

export function recoverBase(
  place: Workplace,
  id: string | undefined,
  thenDrive: boolean,
  allowUnverified = false,
): Promise<Run> {
  return asOwner(place, id, 'run --recover-base', async (held) => {
    const { run } = held.journal;
    if (currentStop(run)?.kind !== 'exhausted') throw wrongState(run, 'has not exhausted its episode');
    const pass = thenDrive ? { ...held, settings: settingsForRun(held.settings, allowUnverified) } : held;
    const state = await recordApproval(pass, 'directly');
    if (thenDrive) await drive(pass, state);
  });
}

export function resumeAsOwner(place: Workplace, id: string | undefined): Promise<Run> {
  return asOwner(place, id, 'owner-resume', async (pass) => {
    const { journal } = pass;
    if (isFinal(journal.run)) throw wrongState(journal.run, 'has ended');
    if (currentStop(journal.run)?.kind === 'exhausted')
      return void (await recordApproval(pass, 'by resumption'));
    const instruction = hashInstruction(pass.place, journal.run);
    journal.save((run) => addResumption(run, instruction));
  });
}

export function grantRepair(place: Workplace, id: string | undefined, request: GrantRequest): Promise<Run> {
  return asOwner(place, id, 'grant-repair', async (pass) => {
    const { run } = pass.journal;
    const earlier = run.repair_grants.find((grant) => grant.request === request.request);
    if (earlier) return requireSameGrant(earlier, request);
    const kind = grantWanted(run);
    if (kind === undefined) throw wrongState(run, 'is not stopped for want of a round');
    if (kind !== (request.kind ?? kind))
      throw wrongState(run, `is stopped for want of a ${kind} round, not a ${request.kind} one`);
    const { head } = await requireCleanAt(pass, request.head);
    const stoppedAt = (kind === 'base-conflict' && failedOperation(run)?.head) || currentStop(run)?.head;
    if (head !== stoppedAt) throw wrongState(run, `stopped at ${short(stoppedAt ?? '')}, not at this HEAD`);
    const { rounds = 1, pass: last = lastPass(run), reason = '' } = request;
    if (last !== lastPass(run))
      throw wrongState(run, `has had pass ${lastPass(run)}, not ${last}, as its last`);
    pass.journal.save((next, at) =>
      applyGrant(next, {
        request: request.request,
        kind,
        rounds,
        head,
        pass: last,
        reason,
        at,
        seq: next.seq,
      }),
    );
  });
}

export function abandon(place: Workplace, id: string | undefined, head: string): Promise<Run> {
  return asOwner(place, id, 'abandon', async (pass) => {
    if (currentStop(pass.journal.run)?.kind !== 'unknown')
      throw wrongState(pass.journal.run, 'has nothing to abandon');
    await requireCleanAt(pass, head);
    pass.journal.save((run) => {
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
  await requireOwner(place, verb);
  return withAccess(place, verb, async (access, latest) => {
    const run = requireRun(access.place, id);
    if (run.id !== latest?.id) {
      const message = `run ${run.id} is not the latest, ${latest?.id} is; nothing was changed`;
      throw new Refusal('not-latest', message);
    }
    requireSameOwner(access.place, run);
    return withLease(access, run.id, async (pass) => {
      await work(pass);
      return pass.journal.run;
    });
  });
}

/** An approval that is still pending is used again. */
async function recordApproval(pass: Pass, how: 'directly' | 'by resumption'): Promise<OnBranch> {
  const { place, journal } = pass;
  const state = await requireCleanAt(pass, currentStop(journal.run)?.head);
  if (pendingApproval(journal.run)) return state;
  const facts = gatherFacts(place, journal.run, (await refetch(pass)).tip);
  journal.save((run, at) =>
    approve(run, facts, how === 'directly' ? null : addResumption(run, facts.instruction), at),
  );
  return state;
}

async function requireCleanAt(pass: Pass, head: string | undefined): Promise<OnBranch> {
  const { run } = pass.journal;
  const state = await readRunBranch(pass);
  requireClean(run.worktree, state);
  if (state.head === head) return state;
  const remedy = `nothing was changed, ${commandFor(run, 'run')} looks at the new HEAD`;
  throw new Refusal('other-head', `HEAD is ${state.head}, not ${head}; ${remedy}`);
}

function requireSameGrant(earlier: RepairGrant, request: GrantRequest): void {
  const given = Object.entries(request).filter(([, value]) => value !== undefined);
  if (given.every(([name, value]) => earlier[name as keyof RepairGrant] === value)) return;
  const message = `request ${request.request} was already granted with other arguments; nothing was changed, use a new --request`;
  throw new Refusal('request-reused', message);
}

function wrongState(run: Run, problem: string): Refusal {
  const message = `run ${run.id} ${problem}, so nothing was changed. ${nextAction(run)}`;
  return new Refusal('wrong-state', message);
}
