// One pass: from the record and the world alone to a stop, an outage or the end of the run.
import { isDeepStrictEqual } from 'node:util';
import { isSpent } from '../custody/budget.ts';
import { Refusal } from '../system/errors.ts';
import { contains } from '../system/git.ts';
import { listPaths } from '../system/git-status.ts';
import { tellSupervisor } from '../task/outbox.ts';
import { fetchView, type RemoteView, refetch } from './git.ts';
import { type Comparison, compare, mergedTree } from './history.ts';
import { asOutage } from './outage.ts';
import { closePass, type OnBranch, openPass, type Pass, requireClean, requireWorkerAtRest } from './pass.ts';
import { concludeIntegrated, findForeignCommits, publish } from './publish.ts';
import { rebase, resumeOperation } from './rebase/operation.ts';
import { removeHalfMadeScratch, scratchPath } from './rebase/scratch.ts';
import type { Run } from './run.schema.ts';
import { gatherFacts } from './settings.ts';
import { consumeApproval, nextOperationId, recordOutage, renew, reserve } from './state/episodes.ts';
import {
  baseName,
  clearStop,
  currentEpisode,
  currentStop,
  finishRun,
  pendingOperation,
  short,
} from './state/run.ts';
import { moveHead } from './state/verdicts.ts';
import { isVerified, verifyNextStage } from './verify.ts';

/** `seen` spares a second look at a remote that the caller has just looked at. */
export async function drive(pass: Pass, state: OnBranch, seen?: RemoteView): Promise<Run> {
  const { place, journal } = pass;
  // What looks like edits can be a pending operation's move, cut short. The operation knows which.
  if (pendingOperation(journal.run) === undefined) requireClean(journal.run.worktree, state);
  journal.save((run, at) => {
    openPass(run, place, at);
    moveHead(run, state.head);
  });
  try {
    await removeHalfMadeScratch(pass);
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
  if (remote && (!settings.push || (await publish(pass, remote))))
    journal.save((run) => finishRun(run, 'ready'));
}

/** Gets the base's tip into HEAD, and gives the remote as it then stands. Undefined if the pass is over. */
async function catchUp(pass: Pass, remote: RemoteView): Promise<RemoteView | undefined> {
  const { place, journal } = pass;
  const { head } = journal.run;
  const [comparison, merged, foreign] = await Promise.all([
    compare(place, head, remote.tip),
    mergedTree(place, remote.tip, head),
    findForeignCommits(pass, remote.branchTip),
  ]);
  const { picks, merges, shared, behind, tipTree } = comparison;
  journal.save((run) => Object.assign(run.base_sync, { tip: remote.tip, behind }));

  const hasEveryPatch = merges.length === 0 && shared.size === picks.length;
  const isIntegrated = hasEveryPatch || (merged !== undefined && merged === tipTree);
  if (isIntegrated && currentStop(journal.run)?.kind !== 'unknown')
    return void (await concludeIntegrated(pass, remote, picks.length + merges.length > 0));
  if (await stopStillHolds(pass, comparison)) return undefined;
  if (foreign.length > 0) {
    const detail = `${journal.run.remote}/${journal.run.branch} has commits that this branch never had: ${listPaths(foreign.map(short), 20)}`;
    return void journal.stop({ kind: 'divergence', detail });
  }
  journal.save((run) => clearStop(run, 'divergence', 'closing_integrated_pr'));

  const current = await retryPush(pass, remote);
  if (current === undefined || behind === 0) return current;
  if (!(await synchronize(pass, current, comparison))) return undefined;
  // Every commit can turn out to be in the base, though not all of them by the same sign.
  return journal.run.head === remote.tip ? void (await concludeIntegrated(pass, current, true)) : current;
}

/** The stops that a step of their own retries are left for that step to clear. */
async function stopStillHolds({ place, journal, settings }: Pass, { behind }: Comparison): Promise<boolean> {
  const stop = currentStop(journal.run);
  if (stop === null) return false;
  const { head } = journal.run;
  let holds: boolean;
  switch (stop.kind) {
    case 'divergence':
    case 'publication':
    case 'closing_integrated_pr':
      return false;
    case 'exhausted':
    case 'conflict':
      holds = behind > 0 && !(stop.tip !== null && (await contains(place, head, stop.tip)));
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
  else journal.save((run) => clearStop(run, stop.kind));
  return holds;
}

/** A push that was begun is settled first, even if the base has moved since. */
async function retryPush(pass: Pass, remote: RemoteView): Promise<RemoteView | undefined> {
  const { journal, settings } = pass;
  const { push, head } = journal.run;
  if (settings.push && push?.head === head && !push.done && isVerified(pass))
    return (await publish(pass, remote)) ? { ...remote, branchTip: head } : undefined;
  journal.save((run) => clearStop(run, 'publication'));
  return remote;
}

/** Reserves a slot and rebases. False if the run stopped. */
async function synchronize(pass: Pass, remote: RemoteView, comparison: Comparison): Promise<boolean> {
  const { place, journal } = pass;
  const { picks, merges, behind, related } = comparison;
  const { branch, head } = journal.run;
  const base = baseName(journal.run);
  if (isSpent(currentEpisode(journal.run))) {
    const detail = `${base} is ${behind} commit(s) ahead of ${branch}, and this episode has no synchronization left`;
    journal.stop({ kind: 'exhausted', detail });
    return false;
  }
  if (merges[0] !== undefined) {
    const problem = `${branch} has the merge commit ${short(merges[0])}, which a rebase would flatten`;
    throw new Refusal('merge-commits', `${problem}; nothing was changed, bring ${base} in by hand`);
  }
  if (!related) {
    const remedy =
      'nothing was changed; deepen a shallow clone with `git fetch --unshallow`, or name another --base';
    throw new Refusal('unrelated-history', `${branch} and ${base} share no commit; ${remedy}`);
  }
  await requireWorkerAtRest(place);
  journal.save((run) => {
    const scratch = scratchPath(place.repository, run, nextOperationId(run));
    reserve(run, { head, tip: remote.tip, picks, remote_head: remote.branchTip, scratch, adopted: false });
  });
  return (await rebase(pass)) === 'completed';
}

/** Called as a pass ends, because a message starts a turn. Delivering one twice has the effect of once. */
export async function deliverMessages({ place: { owner }, journal }: Pass): Promise<void> {
  if (owner === undefined || owner.task.id !== journal.run.task) return;
  const { context, task } = owner;
  const markTold = (): void => journal.save((run) => run.outbox.shift());
  for (const { id, to, text } of journal.run.outbox) {
    if (to === 'supervisor') {
      const untold = [{ key: id, text: `base-sync ${task.id} ${text}` }];
      await tellSupervisor(context, { untold, markTold });
    } else {
      const { sendInstruction } = await import('../inbox/send.ts');
      await sendInstruction(context, task, { body: text, deliveryId: id });
      markTold();
    }
  }
}
