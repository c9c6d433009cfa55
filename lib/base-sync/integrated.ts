// The end of a run whose change the base already has.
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
import { recordChild } from './driver.ts';
import type { RemoteView } from './git/remote.ts';
import { Outage } from './outage.ts';
import type { Pass } from './pass.ts';
import { findForeignCommits } from './publish.ts';
import { baseName } from './state/run.ts';
import { finishRun } from './state/stops.ts';

const CLOSE = 'mutation Close($id:ID!){closePullRequest(input:{pullRequestId:$id}){pullRequest{state}}}';

/** A branch without commits of its own is in the base trivially, which says nothing of its pull request. */
export async function concludeIntegrated(
  pass: Pass,
  remote: RemoteView,
  hasOwnCommits: boolean,
): Promise<void> {
  const { ledger, settings } = pass;
  try {
    if (settings.closeIntegrated && hasOwnCommits) await closePullRequest(pass, remote);
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof Outage) throw error;
    const detail = `${ledger.run.branch} is already in ${baseName(ledger.run)}, but its pull request could not be closed: ${error.message}`;
    return ledger.stop({ kind: 'closing_integrated_pr', detail });
  }
  ledger.save((run) => finishRun(run, 'already_in_base'));
}

// It needs no journal: a retry reads the pull request again, and leaves a closed one alone.
async function closePullRequest(pass: Pass, remote: RemoteView): Promise<void> {
  const { place, ledger, settings } = pass;
  const { branch, pr } = ledger.run;
  const ours = await resolveRemoteUrl(place, settings.remotes.get(ledger.run.remote) ?? '');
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
  const { branch, base, head } = pass.ledger.run;
  if (pull.state !== 'OPEN' || pull.headRefName !== branch || pull.baseRefName !== base) return false;
  if (pull.headRefOid === head) return true;
  return pull.headRefOid === branchTip && (await findForeignCommits(pass, branchTip)).length === 0;
}
