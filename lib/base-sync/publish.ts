// The branch on the remote. Nothing there is overwritten unless this branch has it, or once had it.
import { describeFailure } from '../system/programs.ts';
import { findAmended } from './git/amends.ts';
import { tryChange } from './git/change.ts';
import { commitsBeyond, missingFrom } from './git/history.ts';
import type { RemoteView } from './git/remote.ts';
import type { Pass } from './pass.ts';
import type { Run } from './run.schema.ts';
import { clearStop } from './state/stops.ts';
import { readRunsOfBranch } from './store.ts';

/** The commits that a push would destroy, oldest first. */
export async function findForeignCommits(
  { place, ledger: { run } }: Pass,
  remoteHead: string | null,
): Promise<string[]> {
  if (remoteHead === null || remoteHead === run.head) return [];
  // Cheapest first: most passes are settled by the first question.
  const unreached = await commitsBeyond(place, remoteHead, [run.head, ...formerHeads(run)]);
  if (unreached.length === 0) return [];
  const everOurs = readRunsOfBranch(place, run.branch).flatMap(formerHeads);
  const neverOurs = await commitsBeyond(place, remoteHead, [run.head, ...everOurs]);
  const unmatched = new Set(await missingFrom(place, run.head, remoteHead));
  const matched = neverOurs.filter((commit) => !unmatched.has(commit));
  const amended = new Set(await findAmended(place, run, remoteHead, matched));
  return neverOurs.filter((commit) => unmatched.has(commit) || amended.has(commit)).reverse();
}

/** A rebase can change patches, so what was ours before it has to be remembered. */
function formerHeads({ base_sync_recovery }: Run): string[] {
  return base_sync_recovery.operations.flatMap(({ head, remote_head }) => [
    head,
    ...(remote_head ? [remote_head] : []),
  ]);
}

/** Pushes HEAD over the remote commit that was found to be ours. False if the run stopped. */
export async function publish(pass: Pass, { branchTip: lease }: RemoteView): Promise<boolean> {
  const { ledger } = pass;
  const { head, remote, branch } = ledger.run;
  if (lease !== head) {
    ledger.save((run) => Object.assign(run, { push: { head, lease, done: false } }));
    const ref = `refs/heads/${branch}`;
    const options = ['--quiet', '--no-follow-tags', `--force-with-lease=${ref}:${lease ?? ''}`];
    const outcome = await tryChange(pass, ['push', ...options, '--', remote, `${head}:${ref}`]);
    if (outcome.exitCode !== 0) {
      ledger.stop({
        kind: 'publication',
        detail: `could not push to ${remote}/${branch}: ${describeFailure('git', outcome)}`,
      });
      return false;
    }
  }
  ledger.save((run) => {
    run.push = { head, lease: run.push?.head === head ? run.push.lease : lease, done: true };
    clearStop(run, 'publication');
  });
  return true;
}
