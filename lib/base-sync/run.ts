// `run`: chooses the run to work on, or creates it, and drives it.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { readWorktree } from '../system/git-status.ts';
import { type AimRequest, chooseAim, findEarlierRun, requireOwnBase } from './aim.ts';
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
  requireOwner,
  requireRunBranch,
  requireSameOwner,
  withAccess,
  withLease,
} from './pass.ts';
import type { Run } from './run.schema.ts';
import { basisOf, destinationOf, settingsForRun } from './settings.ts';
import { currentStop, finishRun, isFinal, newRun, type RemoteView, type RunAim } from './state/run.ts';
import { newRunId, requireRun, runFile } from './store.ts';

export interface RunRequest extends AimRequest {
  readonly resume?: string;
  /** Supersede an unfinished run that is for another branch or task. */
  readonly replace?: boolean;
  /** With no gate configured, rebase all the same. Nothing is then pushed, and the run ends as `rebased`. */
  readonly allowUnverified?: boolean;
}

export function runSync(given: Workplace, request: RunRequest): Promise<Run> {
  return withAccess(given, 'run', async (held, latest) => {
    const { place } = held;
    const access = { ...held, settings: settingsForRun(held.settings, request.allowUnverified) };
    const named = request.resume === undefined ? undefined : requireRun(place, request.resume);
    if (named && named.id !== latest?.id && isFinal(named)) return named;

    const state = requireBranch(place.repository.topLevel, await readWorktree(place, place.repository));
    if (named) requireRunBranch(named, state);
    if (latest === undefined || isFinal(latest)) return startRun(access, request, state, latest);
    if (!request.replace) return continueRun(access, request, state, latest);
    if (!isForOtherWork(place, latest, state)) {
      const message = `run ${latest.id} is still for this branch and task, so --new would only reset its budget; nothing was changed, run this without --new`;
      throw new Refusal('run-unfinished', message);
    }
    // Going to another branch and back would be a way round the owner.
    if (currentStop(latest) && !isTransferred(place, latest)) await requireOwner(place, 'run --new');
    return startRun(access, request, state, latest);
  });
}

/** Options that are given re-aim the run. Its counters stay, so that is no way to a fresh budget either. */
async function continueRun(access: Access, request: RunRequest, state: OnBranch, run: Run): Promise<Run> {
  const { place } = access;
  requireSameOwner(place, run);
  requireRunBranch(run, state);
  const { aim, seen } = await takeAim(access, request, state, run, 'continues');
  return withLease(access, run.id, (pass) => {
    pass.journal.save((next) => Object.assign(next, aim, ownership(place)));
    return drive(pass, state, seen);
  });
}

async function startRun(access: Access, request: RunRequest, state: OnBranch, previous?: Run): Promise<Run> {
  const { place, settings } = access;
  const { topLevel: worktree } = place.repository;
  const earlier = await findEarlierRun(place, state.branch);
  const forerunner = previous && !isForOtherWork(place, previous, state) ? previous : undefined;
  const isSameHead = forerunner?.head === state.head && forerunner.status !== 'superseded';
  requireClean(worktree, state);
  if (previous) await tidy(access, previous);

  const { aim, seen } = await takeAim(access, request, state, earlier, isSameHead ? 'asks' : 'continues');
  if (
    isSameHead &&
    !(seen instanceof Outage) &&
    forerunner.basis === basisOf(settings, aim, state.head, seen)
  )
    return requireRun(place, forerunner.id);

  const ordinal = (previous?.ordinal ?? 0) + 1;
  const id = newRunId(place, ordinal);
  if (previous && !isFinal(previous))
    await withLease(access, previous.id, async ({ journal }) =>
      journal.save((run) => finishRun(Object.assign(run, { released_to: id }), 'superseded')),
    );
  const origin = { ...aim, ...ownership(place), id, ordinal, worktree, head: state.head };
  runFile(place, id).write(newRun({ ...origin, limits: settings.limits }));
  return withLease(access, id, (pass) => drive(pass, state, seen));
}

/** A pass that `continues` whatever the remote says leaves an outage for its run to record. */
async function takeAim(
  access: Access,
  request: RunRequest,
  state: OnBranch,
  earlier: Run | undefined,
  pass: 'continues' | 'asks',
): Promise<{ aim: RunAim; seen: RemoteView | Outage }> {
  const { aim: asked, isCertain } = await chooseAim(access, request, state, earlier);
  // A base that may not be there must not replace that of an unfinished run.
  const isNewAim =
    earlier !== undefined &&
    !isFinal(earlier) &&
    (asked.base !== earlier.base || asked.remote !== earlier.remote);
  const seen = await lookAtRemote(access, asked).catch((error) => {
    if (error instanceof Outage && asked.base !== undefined && pass === 'continues' && !isNewAim)
      return error;
    throw error;
  });
  const view = seen instanceof Outage ? undefined : seen;
  const base = view?.base ?? asked.base;
  if (base === undefined || base === state.branch)
    throw new Refusal(
      'branch-is-base',
      `${state.branch} is the base itself; check out the branch to be rebased onto it`,
    );
  const aim = { ...asked, base };
  destinationOf(access.settings, aim);
  if (!isCertain && state.head !== earlier?.head)
    await requireOwnBase(access, aim, { head: state.head, tip: view?.tip, earlier });
  return { aim, seen };
}

function isForOtherWork(place: Workplace, run: Run, { branch }: OnBranch): boolean {
  return run.branch !== branch || isTransferred(place, run);
}

/** A crash can come between a run's last step and the end of its pass. */
function tidy(access: Access, { id }: Run): Promise<void> {
  return withLease(access, id, async (pass) => {
    pass.journal.save((run) => closePass(run, 'unrecorded'));
    await deliverMessages(pass);
  });
}
