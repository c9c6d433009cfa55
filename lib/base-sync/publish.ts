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
import { withoutLogin } from '../system/text.ts';
import { findOtherBase } from './aim.ts';
import { tryGit } from './git.ts';
import type { Survey } from './others.ts';
import { Outage } from './outage.ts';
import { type Pass, recordChild } from './pass.ts';
import { basisOf, destinationOf } from './settings.ts';
import { baseName, clearStop, finishRun, type RemoteView } from './state/run.ts';
import { surveyWork } from './work.ts';

const CLOSE = 'mutation Close($id:ID!){closePullRequest(input:{pullRequestId:$id}){pullRequest{state}}}';

/** Pushes HEAD over the remote commit that was found to be ours. False if the run stopped. */
export async function publish(pass: Pass, { branchTip: lease }: RemoteView): Promise<boolean> {
  const { journal, settings } = pass;
  const { head } = journal.run;
  const { remote, branch, name } = destinationOf(settings, journal.run);
  const stop = (why: string): false => {
    journal.stop({ kind: 'publication', detail: withoutLogin(`could not push to ${name}: ${why}`) });
    return false;
  };
  if (lease !== head) {
    const doubt = await findOtherBase(pass, journal.run).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
      if (error.kind === 'later') throw new Outage('network', error.message);
      return `its pull request's base is not known: ${error.message}`;
    });
    if (doubt !== undefined) return stop(doubt);
    journal.save((run) => Object.assign(run, { push: { head, lease, done: false } }));
    const outcome = await pushBranch((args) => tryGit(pass, args), { remote, branch, head, lease });
    if (outcome.exitCode !== 0) return stop(describeFailure('git', outcome));
  }
  journal.save((run) => {
    run.push = { head, lease: run.push?.head === head ? run.push.lease : lease, done: true };
    clearStop(run, 'publication');
  });
  return true;
}

export function endRun(
  pass: Pass,
  status: 'ready' | 'rebased' | 'already_in_base',
  remote: RemoteView,
): void {
  pass.journal.save((run) => {
    run.basis = basisOf(pass.settings, run, run.head, remote);
    finishRun(run, status);
  });
}

/**
 * Ends a run whose change the base already has. A branch with no change of its own is in the base trivially, which
 * says nothing of its pull request.
 */
export async function concludeIntegrated(pass: Pass, survey: Survey, hasChanges: boolean): Promise<void> {
  const { journal, settings } = pass;
  try {
    if (settings.closeIntegrated && hasChanges) await closePullRequest(pass, survey);
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof Outage) throw error;
    const detail = `${journal.run.branch} is already in ${baseName(journal.run)}, but its pull request could not be closed: ${error.message}`;
    return journal.stop({ kind: 'closing_integrated_pr', detail });
  }
  endRun(pass, 'already_in_base', survey.remote);
}

// It needs no journal: a retry reads the pull request again, and leaves a closed one alone.
async function closePullRequest(pass: Pass, survey: Survey): Promise<void> {
  const { place, journal, settings } = pass;
  const { pr } = journal.run;
  const { branch, url } = destinationOf(settings, journal.run);
  const ours = await resolveRemoteUrl(place, url);
  if (ours === undefined) return;
  const named = pr === null ? undefined : parsePullRequestUrl(pr);
  const addresses = named ? [named] : await findOpenPullRequests(place, ours, branch);
  for (const address of addresses.filter(({ host }) => host === ours.host)) {
    const pull = await readPullRequest(place, address);
    const source = { host: address.host, repository: pull.headRepository?.nameWithOwner ?? '' };
    const isOurs = isSameRepository(source, ours) && pull.headRefName === branch;
    if (!isOurs || !(await isOursToClose(pass, pull, survey))) continue;
    const request = { host: address.host, query: CLOSE, variables: { id: pull.id } };
    const closure = await mutateGitHub(place, request, (pid) => recordChild(pass, pid));
    if (closure.state !== 'applied') throw closure.refusal;
  }
}

/** One into another base still has work to do there, and one with a commit of someone else's is theirs too. */
async function isOursToClose({ place, journal }: Pass, pull: PullRequest, survey: Survey): Promise<boolean> {
  if (pull.state !== 'OPEN' || pull.baseRefName !== journal.run.base) return false;
  if (pull.headRefOid === survey.head) return true;
  const { branchTip, tip } = survey.remote;
  if (pull.headRefOid !== branchTip) return false;
  // Work of ours that this branch has dropped may be replaced by a push, but it is not in the base.
  return (await surveyWork(place, branchTip, tip, survey.past)).isIntegrated;
}
