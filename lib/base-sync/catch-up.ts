// Gets the base's tip into HEAD, or finds out why the run must stop or is already over.

import { isDeepStrictEqual } from 'node:util';
import { isSpent } from '../custody/budget.ts';
import { Refusal } from '../system/errors.ts';
import { contains } from '../system/git.ts';
import { listPaths } from '../system/git-status.ts';
import { type Comparison, compare, mergedTree } from './git/history.ts';
import type { RemoteView } from './git/remote.ts';
import { concludeIntegrated } from './integrated.ts';
import type { Pass } from './pass.ts';
import { findForeignCommits, publish } from './publish.ts';
import { rebase } from './rebase/operation.ts';
import { scratchPath } from './rebase/scratch.ts';
import { nextOperationId, reserve } from './state/episodes.ts';
import { baseName, currentEpisode, short, standingStop } from './state/run.ts';
import { clearStop } from './state/stops.ts';
import { isVerified } from './verify/checks.ts';
import { requireWorkerAtRest } from './worker.ts';

/** The remote as it now stands, once HEAD contains its tip. Undefined if the pass is over. */
export async function catchUp(pass: Pass, remote: RemoteView): Promise<RemoteView | undefined> {
  const { place, ledger } = pass;
  const { head } = ledger.run;
  const [comparison, merged, foreign] = await Promise.all([
    compare(place, head, remote.tip),
    mergedTree(place, remote.tip, head),
    findForeignCommits(pass, remote.branchTip),
  ]);
  const { picks, merges, shared, behind, tipTree } = comparison;
  ledger.save((run) => Object.assign(run.base_sync, { tip: remote.tip, behind }));

  const hasEveryPatch = merges.length === 0 && shared.size === picks.length;
  const isIntegrated = hasEveryPatch || (merged !== undefined && merged === tipTree);
  if (isIntegrated && standingStop(ledger.run)?.kind !== 'unknown')
    return void (await concludeIntegrated(pass, remote, picks.length + merges.length > 0));
  if (await stopStillHolds(pass, comparison)) return undefined;
  if (foreign.length > 0) {
    const detail = `${ledger.run.remote}/${ledger.run.branch} has commits that this branch never had: ${listPaths(foreign.map(short), 20)}`;
    return void ledger.stop({ kind: 'divergence', detail });
  }
  ledger.save((run) => clearStop(run, 'divergence', 'closing_integrated_pr'));

  const current = await retryPush(pass, remote);
  if (current === undefined || behind === 0) return current;
  if (!(await synchronize(pass, current, comparison))) return undefined;
  // Every commit can turn out to be in the base, though not all of them by the same sign.
  return ledger.run.head === remote.tip ? void (await concludeIntegrated(pass, current, true)) : current;
}

/** The stops that a step of their own retries are left for that step to clear. */
async function stopStillHolds({ place, ledger, settings }: Pass, { behind }: Comparison): Promise<boolean> {
  const stop = standingStop(ledger.run);
  if (stop === null) return false;
  const { head } = ledger.run;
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
  if (holds) ledger.stop(stop);
  else ledger.save((run) => clearStop(run, stop.kind));
  return holds;
}

/** A push that was begun is settled first, even if the base has moved since. */
async function retryPush(pass: Pass, remote: RemoteView): Promise<RemoteView | undefined> {
  const { ledger, settings } = pass;
  const { push, head } = ledger.run;
  if (settings.push && push?.head === head && !push.done && isVerified(pass))
    return (await publish(pass, remote)) ? { ...remote, branchTip: head } : undefined;
  ledger.save((run) => clearStop(run, 'publication'));
  return remote;
}

/** Reserves a slot and rebases. False if the run stopped. */
async function synchronize(
  pass: Pass,
  { tip, branchTip }: RemoteView,
  comparison: Comparison,
): Promise<boolean> {
  const { place, ledger } = pass;
  const { picks, merges, behind, related } = comparison;
  const { branch, head } = ledger.run;
  const base = baseName(ledger.run);
  if (isSpent(currentEpisode(ledger.run))) {
    const detail = `${base} is ${behind} commit(s) ahead of ${branch}, and this episode has no synchronization left`;
    ledger.stop({ kind: 'exhausted', detail });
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
  ledger.save((run) => {
    const scratch = scratchPath(place.repository, run, nextOperationId(run));
    reserve(run, { head, tip, picks, remote_head: branchTip, scratch, adopted: false });
  });
  return (await rebase(pass)) === 'completed';
}
