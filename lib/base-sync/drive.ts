// One pass: from the record and the world alone to a stop, an outage or the end of the run.
import { catchUp } from './catch-up.ts';
import { closePass, openPass } from './driver.ts';
import { fetchView, type RemoteView, refetch } from './git/remote.ts';
import { gatherFacts } from './instruction.ts';
import { asOutage } from './outage.ts';
import { type OnBranch, type Pass, requireClean } from './pass.ts';
import { publish } from './publish.ts';
import { resumeOperation } from './rebase/operation.ts';
import { removeHalfMadeScratch } from './rebase/scratch.ts';
import type { Run } from './run.schema.ts';
import { consumeApproval } from './state/approvals.ts';
import { block, renew } from './state/episodes.ts';
import { moveHead } from './state/evidence.ts';
import { pendingOperation } from './state/run.ts';
import { finishRun } from './state/stops.ts';
import { isVerified, verifyNextStage } from './verify/checks.ts';
import { deliverNotices } from './worker.ts';

/** `seen` spares a second look at a remote that the caller has just looked at. */
export async function drive(pass: Pass, state: OnBranch, seen?: RemoteView): Promise<Run> {
  const { place, ledger } = pass;
  // What looks like edits can be a pending operation's move, cut short. The operation knows which.
  if (pendingOperation(ledger.run) === undefined) requireClean(ledger.run.worktree, state);
  ledger.save((run, at) => {
    openPass(run, place, at);
    moveHead(run, state.head);
  });
  try {
    await removeHalfMadeScratch(pass);
    await advance(pass, state, await (seen ? fetchView(pass, seen) : refetch(pass)));
  } catch (error) {
    const outage = asOutage(error);
    if (outage === undefined) throw error;
    ledger.save((run, at) => block(run, outage.cause, outage.message, at));
  } finally {
    ledger.save(closePass);
    await deliverNotices(place, ledger);
  }
  return ledger.run;
}

async function advance(pass: Pass, state: OnBranch, first: RemoteView): Promise<void> {
  const { place, ledger, settings } = pass;
  const facts = gatherFacts(place, ledger.run, first.tip);
  ledger.save((run) => {
    run.resource_block = null;
    consumeApproval(run, facts);
    renew(run, facts);
  });
  if (pendingOperation(ledger.run) && (await resumeOperation(pass, state)) === 'stopped') return;

  let remote = await catchUp(pass, first);
  // Each turn gains a verdict or spends a slot or a round, and there are only so many of those.
  while (remote && !isVerified(pass)) {
    const { head } = ledger.run;
    if ((await verifyNextStage(pass)) === 'stopped') return;
    const now = await refetch(pass, remote);
    if (now !== remote || ledger.run.head !== head) remote = await catchUp(pass, now);
  }
  if (remote && (!settings.push || (await publish(pass, remote))))
    ledger.save((run) => finishRun(run, 'ready'));
}
