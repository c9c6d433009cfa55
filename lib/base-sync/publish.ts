// The branch on the remote, and its pull request. Nothing there is overwritten or closed unless this branch has
// it, or once had it.
import { pushBranch } from '../branch/remote.ts';
import { Refusal } from '../system/errors.ts';
import { mutateGitHub } from '../system/github.ts';
import {
  findOpenPullRequests,
  isSameRepository,
  type PullRequest,
  parsePullRequestUrl,
  readPullRequest,
  resolveRemoteUrl,
} from '../system/github-pulls.ts';
import { describeFailure } from '../system/programs.ts';
import { type RemoteView, tryGit } from './git.ts';
import { commitsBeyond, findAmended, missingFrom } from './history.ts';
import { Outage } from './outage.ts';
import { type Pass, recordChild } from './pass.ts';
import type { Run } from './run.schema.ts';
import { baseName, clearStop, finishRun } from './state/run.ts';
import { readRunsOfBranch } from './store.ts';

const CLOSE = 'mutation Close($id:ID!){closePullRequest(input:{pullRequestId:$id}){pullRequest{state}}}';

/** The commits that a push would destroy, oldest first. */
export async function findForeignCommits(pass: Pass, remoteHead: string | null): Promise<string[]> {
  const { place } = pass;
  const { run } = pass.journal;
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
  return base_sync_recovery.operations.flatMap(({ head, remote_head }) => [head, remote_head ?? head]);
}

/** Pushes HEAD over the remote commit that was found to be ours. False if the run stopped. */
export async function publish(pass: Pass, { branchTip: lease }: RemoteView): Promise<boolean> {
  const { journal } = pass;
  const { head, remote, branch } = journal.run;
  if (lease !== head) {
    journal.save((run) => Object.assign(run, { push: { head, lease, done: false } }));
    const outcome = await pushBranch((args) => tryGit(pass, args), { remote, branch, head, lease });
    if (outcome.exitCode !== 0) {
      const detail = `could not push to ${remote}/${branch}: ${describeFailure('git', outcome)}`;
      journal.stop({ kind: 'publication', detail });
      return false;
    }
  }
  journal.save((run) => {
    run.push = { head, lease: run.push?.head === head ? run.push.lease : lease, done: true };
    clearStop(run, 'publication');
  });
  return true;
}

/**
 * Ends a run whose change the base already has. A branch without commits of its own is in the base trivially,
 * which says nothing of its pull request.
 */
export async function concludeIntegrated(
  pass: Pass,
  remote: RemoteView,
  hasOwnCommits: boolean,
): Promise<void> {
  const { journal, settings } = pass;
  try {
    if (settings.closeIntegrated && hasOwnCommits) await closePullRequest(pass, remote);
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof Outage) throw error;
    const detail = `${journal.run.branch} is already in ${baseName(journal.run)}, but its pull request could not be closed: ${error.message}`;
    return journal.stop({ kind: 'closing_integrated_pr', detail });
  }
  journal.save((run) => finishRun(run, 'already_in_base'));
}

// It needs no journal: a retry reads the pull request again, and leaves a closed one alone.
async function closePullRequest(pass: Pass, remote: RemoteView): Promise<void> {
  const { place, journal, settings } = pass;
  const { branch, pr } = journal.run;
  const ours = await resolveRemoteUrl(place, settings.remotes.get(journal.run.remote) ?? '');
  if (ours === undefined) return;
  const named = pr === null ? undefined : parsePullRequestUrl(pr);
  const addresses = named ? [named] : await findOpenPullRequests(place, ours, branch);
  for (const address of addresses.filter(({ host }) => host === ours.host)) {
    const pull = await readPullRequest(place, address);
    const source = { host: address.host, repository: pull.headRepository?.nameWithOwner ?? '' };
    if (!isSameRepository(source, ours) || !(await isOursToClose(pass, pull, remote))) continue;
    const request = { host: address.host, query: CLOSE, variables: { id: pull.id } };
    const closure = await mutateGitHub(place, request, (pid) => recordChild(pass, pid));
    if (closure.state !== 'applied') throw closure.refusal;
  }
}

/** One into another base still has work to do there, and one with a commit of someone else's is theirs too. */
async function isOursToClose(pass: Pass, pull: PullRequest, { branchTip }: RemoteView): Promise<boolean> {
  const { branch, base, head } = pass.journal.run;
  if (pull.state !== 'OPEN' || pull.headRefName !== branch || pull.baseRefName !== base) return false;
  if (pull.headRefOid === head) return true;
  return pull.headRefOid === branchTip && (await findForeignCommits(pass, branchTip)).length === 0;
}
