// `run`: chooses the run to work on, or creates it, and drives it.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { readWorktree } from '../system/git-status.ts';
import { deliverMessages, drive } from './drive.ts';
import { lookAtRemote } from './git.ts';
import { Outage } from './outage.ts';
import {
  type Access,
  closePass,
  isTransferred,
  type OnBranch,
  ownership,
  requireBranch,
  requireClean,
  requireRunBranch,
  requireSameOwner,
  withAccess,
  withLease,
} from './pass.ts';
import type { Run } from './run.schema.ts';
import { readInstruction, requireChecks, requireRemote } from './settings.ts';
import { finishRun, isFinal, newRun, type RunAim } from './state/run.ts';
import { newRunId, requireRun, runFile } from './store.ts';

export interface RunRequest {
  readonly resume?: string;
  readonly base?: string;
  readonly remote?: string;
  readonly pr?: string;
  /** An absolute path. */
  readonly instructionFile?: string;
  /** Supersede an unfinished run that is for another branch or task. */
  readonly replace?: boolean;
}

type Aim = Omit<RunAim, 'base'> & { readonly base: string | undefined };

export function runSync(given: Workplace, request: RunRequest): Promise<Run> {
  return withAccess(given, 'run', async (access, latest) => {
    const { place } = access;
    requireChecks(access.settings);
    const named = request.resume === undefined ? undefined : requireRun(place, request.resume);
    if (named && isFinal(named)) return named.id === latest?.id ? tidy(access, named) : named;

    const state = requireBranch(place.repository.topLevel, await readWorktree(place, place.repository));
    if (latest === undefined || isFinal(latest)) return startRun(access, request, state, latest);
    if (!request.replace) return continueRun(access, request, state, latest);
    if (isForOtherWork(place, latest, state)) return startRun(access, request, state, latest);
    const message = `run ${latest.id} is still for this branch and task, so --new would only reset its budget; nothing was changed, run this without --new`;
    throw new Refusal('run-unfinished', message);
  });
}

/** Options that are given re-aim the run. Its counters stay, so that is no way to a fresh budget either. */
async function continueRun(access: Access, request: RunRequest, state: OnBranch, run: Run): Promise<Run> {
  const { place } = access;
  requireSameOwner(place, run);
  requireRunBranch(run, state);
  const aim = aimOf(access, request, state, run);
  // A base that is not there must not replace one that is.
  const seen =
    aim.base === run.base && aim.remote === run.remote ? undefined : await lookAtRemote(place, aim);
  return withLease(access, run.id, (pass) => {
    pass.journal.save((next) => Object.assign(next, aim, ownership(place)));
    return drive(pass, state, seen);
  });
}

async function startRun(access: Access, request: RunRequest, state: OnBranch, previous?: Run): Promise<Run> {
  const { place, settings } = access;
  const { topLevel: worktree } = place.repository;
  const forerunner = previous && !isForOtherWork(place, previous, state) ? previous : undefined;
  const aim = aimOf(access, request, state, forerunner);
  const isSameHead = forerunner?.head === state.head && forerunner.status !== 'superseded';
  requireClean(worktree, state);
  if (previous) await tidy(access, previous);

  // With a base to aim at and a reason to start, an outage is the new run's first event.
  const seen = await lookAtRemote(place, aim).catch((error) => {
    if (error instanceof Outage && aim.base !== undefined && !isSameHead) return undefined;
    throw error;
  });
  if (isSameHead && forerunner.base_sync.tip === seen?.tip) return requireRun(place, forerunner.id);

  const base = requireOtherBranch(seen?.base ?? aim.base, state);
  const ordinal = (previous?.ordinal ?? 0) + 1;
  const id = newRunId(place, ordinal);
  if (previous && !isFinal(previous)) await supersede(access, previous, id);
  const origin = { ...aim, ...ownership(place), id, ordinal, worktree, base, head: state.head };
  runFile(place, id).write(newRun({ ...origin, limits: settings.limits }));
  return withLease(access, id, (pass) => drive(pass, state, seen));
}

function isForOtherWork(place: Workplace, run: Run, { branch }: OnBranch): boolean {
  return run.branch !== branch || isTransferred(place, run);
}

/** What is not given stays as the branch's last run had it, so that a plain `run` never changes the base. */
function aimOf({ place, settings }: Access, request: RunRequest, state: OnBranch, earlier?: Run): Aim {
  const remote = request.remote ?? earlier?.remote ?? 'origin';
  const base = request.base ?? earlier?.base;
  const instruction_file = request.instructionFile ?? earlier?.instruction_file ?? null;
  requireRemote(settings, remote);
  if (base !== undefined) requireOtherBranch(base, state);
  readInstruction(place, instruction_file);
  const pr = request.pr ?? place.owner?.pr ?? earlier?.pr ?? null;
  return { remote, base, branch: state.branch, pr, instruction_file };
}

function requireOtherBranch(base: string | undefined, { branch }: OnBranch): string {
  if (base !== undefined && base !== branch) return base;
  const message = `${branch} is the base itself; check out the branch to be rebased onto it`;
  throw new Refusal('branch-is-base', message);
}

/** A crash can come between a run's last step and the end of its pass. */
function tidy(access: Access, { id }: Run): Promise<Run> {
  return withLease(access, id, async (pass) => {
    pass.journal.save((run) => closePass(run, 'unrecorded'));
    await deliverMessages(pass);
    return pass.journal.run;
  });
}

function supersede(access: Access, { id }: Run, successor: string): Promise<void> {
  return withLease(access, id, async ({ journal }) =>
    journal.save((run) => {
      run.released_to = successor;
      finishRun(run, 'superseded');
    }),
  );
}
