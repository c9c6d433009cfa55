// One pass: from the record and the world alone to a stop, an outage or the end of the run.

import { isDeepStrictEqual } from 'node:util';
import { isSpent } from '../custody/budget.ts';
import { Refusal } from '../system/errors.ts';
import { contains } from '../system/git.ts';
import { isFollowed } from '../task/following.ts';
import { tellSupervisor } from '../task/wake-queue.ts';
import { fetchView, refetch } from './git.ts';
import { picksOf } from './history.ts';
import { findObjection, type Survey } from './others.ts';
import { asOutage, Outage } from './outage.ts';
import { closePass, type OnBranch, openPass, type Pass, requireClean, requireWorkerAtRest } from './pass.ts';
import { readPast } from './past.ts';
import { concludeIntegrated, endRun, publish } from './publish.ts';
import { rebase, resumeOperation } from './rebase/operation.ts';
import { dropResolutions, removeHalfMadeScratch, scratchPath } from './rebase/scratch.ts';
import type { Run } from './run.schema.ts';
import { destinationOf, gatherFacts, hasGate } from './settings.ts';
import { consumeApproval, nextOperationId, recordOutage, renew, reserve } from './state/episodes.ts';
import {
  baseName,
  clearStop,
  currentEpisode,
  currentStop,
  describeCommits,
  pendingOperation,
  type RemoteView,
} from './state/run.ts';
import { moveHead } from './state/verdicts.ts';
import { isVerified, verifyNextStage } from './verify.ts';
import { needsRebase, surveyWork, type Work } from './work.ts';

/** `seen` spares a second look at a remote that the caller has just looked at. */
export async function drive(pass: Pass, state: OnBranch, seen?: RemoteView | Outage): Promise<Run> {
  const { place, journal } = pass;
  // What looks like edits can be a pending operation's move, cut short. The operation knows which.
  if (pendingOperation(journal.run) === undefined) requireClean(journal.run.worktree, state);
  journal.save((run, at) => {
    openPass(run, place, at);
    moveHead(run, state.head);
  });
  try {
    await removeHalfMadeScratch(pass);
    if (seen instanceof Outage) throw seen;
    await advance(pass, state, await (seen ? fetchView(pass, seen) : refetch(pass)));
  } catch (error) {
    const outage = asOutage(error);
    if (outage === undefined) throw error;
    journal.save((run, at) => recordOutage(run, outage.cause, outage.message, at));
  } finally {
    journal.save((run) => closePass(run, 'recorded'));
    await deliverMessages(pass);
  }
  return journal.run;
}

async function advance(pass: Pass, state: OnBranch, first: RemoteView): Promise<void> {
  const { place, journal, settings } = pass;
  const facts = gatherFacts(place, journal.run, first.tip);
  journal.save((run) => {
    run.resource_block = null;
    consumeApproval(run, facts);
    renew(run, facts);
  });
  if (pendingOperation(journal.run) && (await resumeOperation(pass, state)) === 'stopped') return;

  let remote = await catchUp(pass, first);
  // Each turn gains a verdict or spends a slot or a round, and there are only so many of those.
  while (remote && !isVerified(pass)) {
    const { head } = journal.run;
    if ((await verifyNextStage(pass)) === 'stopped') return;
    const now = await refetch(pass, remote);
    if (now !== remote || journal.run.head !== head) remote = await catchUp(pass, now);
  }
  if (remote === undefined) return;
  if (!settings.push) endRun(pass, hasGate(settings) ? 'ready' : 'rebased', remote);
  else if (await publish(pass, remote)) endRun(pass, 'ready', { ...remote, branchTip: journal.run.head });
}

/** Gets the branch's own work onto the base's tip, and gives the remote as it then stands. Undefined ends the pass. */
async function catchUp(pass: Pass, remote: RemoteView): Promise<RemoteView | undefined> {
  const { place, journal, settings } = pass;
  const { head } = journal.run;
  const past = await readPast(place, journal.run, destinationOf(settings, journal.run));
  const work = await surveyWork(place, head, remote.tip, past);
  const survey = { head, remote, past, work };
  journal.save((run) => Object.assign(run.base_sync, { tip: remote.tip, behind: work.behind }));

  if (work.isIntegrated && currentStop(journal.run)?.kind !== 'unknown') {
    await dropResolutions(pass);
    return void (await concludeIntegrated(pass, survey, work.landed.size > 0));
  }
  if (await stopStillHolds(pass, work)) return undefined;
  const objection = await findObjection(pass, survey);
  if (objection) return void journal.stop(objection);
  journal.save((run) => clearStop(run, 'divergence', 'removed', 'reverted', 'closing_integrated_pr'));

  const current = await retryPush(pass, survey);
  if (current === undefined || !needsRebase(work)) return current;
  if (!(await synchronize(pass, current, work))) return undefined;
  // Every commit can turn out to be in the base, though not all of them by the same sign.
  return journal.run.head === remote.tip ? void (await concludeIntegrated(pass, survey, true)) : current;
}

/** The stops that a step of their own retries are left for that step to clear. */
async function stopStillHolds(pass: Pass, work: Work): Promise<boolean> {
  const { place, journal, settings } = pass;
  const stop = currentStop(journal.run);
  if (stop === null) return false;
  const { head } = journal.run;
  let holds: boolean;
  switch (stop.kind) {
    case 'divergence':
    case 'removed':
    case 'reverted':
    case 'publication':
    case 'closing_integrated_pr':
      return false;
    case 'exhausted':
    case 'conflict':
      holds =
        needsRebase(work) &&
        !(head !== stop.head && stop.tip !== null && (await contains(place, head, stop.tip)));
      break;
    case 'verification':
      holds =
        stop.head === head &&
        isDeepStrictEqual(stop.check?.commands, stop.check && settings.checks[stop.check.name]);
      break;
    case 'unknown':
      holds = true;
  }
  if (holds) journal.stop(stop);
  else {
    await dropResolutions(pass);
    journal.save((run) => clearStop(run, stop.kind));
  }
  return holds;
}

/** A push that was begun is settled first, even if the base has moved on since, but not if it has moved back. */
async function retryPush(pass: Pass, { remote, work }: Survey): Promise<RemoteView | undefined> {
  const { journal, settings } = pass;
  const { push, head } = journal.run;
  if (settings.push && push?.head === head && !push.done && isVerified(pass) && work.withdrawn.length === 0)
    return (await publish(pass, remote)) ? { ...remote, branchTip: head } : undefined;
  journal.save((run) => clearStop(run, 'publication'));
  return remote;
}

/** Reserves a slot and rebases. False if the run stopped. */
async function synchronize(pass: Pass, remote: RemoteView, work: Work): Promise<boolean> {
  const { place, journal } = pass;
  const { commits, picks, withdrawn, edited, behind, related } = work;
  const { branch, head } = journal.run;
  const base = baseName(journal.run);
  if (isSpent(currentEpisode(journal.run))) {
    const detail = `${base} is ${behind} commit(s) ahead of ${branch}, and this episode has no synchronization left`;
    journal.stop({ kind: 'exhausted', detail });
    return false;
  }
  if (edited.length > 0 && !work.mayMerge) {
    const detail = `a merge would bring back commits that ${base} has taken or withdrawn, and a rebase would lose the edits in ${describeCommits(edited)}`;
    const command = `git rebase --onto ${remote.tip} ${(picks[0] ?? edited[0])?.id}^`;
    journal.stop({ kind: 'conflict', detail, conflict: { paths: [], command } });
    return false;
  }
  if (!related && withdrawn.length === 0) {
    const remedy =
      'nothing was changed; deepen a shallow clone with `git fetch --unshallow`, or name another --base';
    throw new Refusal('unrelated-history', `${branch} and ${base} share no commit; ${remedy}`);
  }
  await requireWorkerAtRest(place);
  journal.save((run) => {
    const scratch = scratchPath(place.repository, run, nextOperationId(run));
    const plan =
      edited.length > 0
        ? { picks: [], by_merge: true }
        : { picks: picksOf(picks), left_out: picksOf(commits.filter((commit) => !picks.includes(commit))) };
    reserve(run, { head, tip: remote.tip, ...plan, remote_head: remote.branchTip, scratch, adopted: false });
  });
  return (await rebase(pass)) === 'completed';
}

/** Called as a pass ends. Delivering a message twice has the effect of once. */
export async function deliverMessages({ place: { owner }, journal }: Pass): Promise<void> {
  if (owner === undefined || owner.task.id !== journal.run.task) return;
  const { context, task } = owner;
  for (const { id, to, text } of journal.run.outbox) {
    // Following hands these stops to the worker.
    const isForWorker =
      isFollowed(task) && ['conflict', 'verification'].includes(currentStop(journal.run)?.kind ?? '');
    if (to === 'worker') await (await import('../inbox/send.ts')).leaveNotice(context, task, text);
    else if (!isForWorker) await tellSupervisor(context, id, `base-sync ${task.id} ${text}`);
    journal.save((run) => run.outbox.shift());
  }
}
