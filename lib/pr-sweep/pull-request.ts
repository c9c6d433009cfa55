// Looks at the worktree, the remote and the pull request, and holds what it sees against the record.

import { findDestination } from '../branch/destination.ts';
import { readRemoteBranches } from '../branch/remote.ts';
import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { type GitConfig, readGitConfig } from '../system/git.ts';
import { readWorktree, type WorktreeState } from '../system/git-status.ts';
import {
  expandShorthand,
  isNowCalled,
  type PullRequest,
  type PullRequestAddress,
  readPullRequest,
  resolveRemoteUrl,
} from '../system/github-pulls.ts';
import { withoutLogin } from '../system/text.ts';
import type { PullRequestLink, SweepRecord } from './record.schema.ts';
import { expectedRemoteHead, findOpenAttempt } from './record.ts';
import { ABANDON, ROUTE, SweepRefusal } from './refusal.ts';
import { cannotGoOn, type Sweep, type SweepPlace } from './sweep.ts';

export interface Destination {
  readonly target: Omit<PullRequestLink['target'], 'remoteOid'>;
  /** What to give `git push`. */
  readonly remote: string;
  /** What to give `git ls-remote` to reach the repository that a push would reach. */
  readonly source: string;
}

export interface LocalView {
  readonly worktree: WorktreeState;
  readonly config: GitConfig;
  readonly destination: Destination;
}

export interface PullRequestView extends LocalView {
  readonly pull: PullRequest;
  readonly authority: PullRequestLink;
}

export async function lookLocally(place: Workplace): Promise<LocalView> {
  const [worktree, config] = await Promise.all([
    readWorktree(place, place.repository),
    readGitConfig(place.git, place.repository),
  ]);
  return { worktree, config, destination: await findHostedDestination(place, config, worktree.branch) };
}

/** Refuses unless this is an open pull request whose head is the worktree's destination. */
export async function lookAt(
  place: SweepPlace,
  local: LocalView,
  address: PullRequestAddress,
): Promise<PullRequestView> {
  const { target } = local.destination;
  const mismatch = (reason: string): Refusal =>
    new SweepRefusal('wrong-pull-request', `${address.repository}#${address.number} ${reason}`);
  if (address.host !== target.host)
    throw mismatch(`is on ${address.host}, but ${target.branch} is pushed to ${target.host}`);
  const [pull, remoteOid] = await Promise.all([
    readPullRequest(place, address),
    readRemoteHead(place, local.destination),
  ]);
  if (pull.state !== 'OPEN') throw mismatch(`is ${pull.state.toLowerCase()}`);
  const [baseRepository, baseOid] = [pull.baseRepository?.nameWithOwner, pull.baseRef?.target?.oid];
  if (baseRepository === undefined || baseOid === undefined) throw mismatch('has lost its base branch');
  const headRepository = pull.headRepository?.nameWithOwner;
  if (headRepository === undefined || remoteOid === null)
    throw mismatch(`has no branch ${target.ref} at ${target.remote}`);
  const isOurs = await isNowCalled(place, target, headRepository);
  if (!isOurs || pull.headRefName !== target.ref) {
    const pushed = `${target.branch} is pushed to ${target.repository}:${target.ref}`;
    throw mismatch(`comes from ${headRepository}:${pull.headRefName}, but ${pushed}`);
  }
  const authority: PullRequestLink = {
    id: pull.id,
    number: pull.number,
    url: pull.url,
    host: address.host,
    base: { repository: baseRepository, ref: pull.baseRefName, oid: baseOid },
    head: { repository: headRepository, ref: pull.headRefName, oid: pull.headRefOid },
    headFetchSource: target.fetchSource,
    target: { ...target, remoteOid },
  };
  return { ...local, pull, authority };
}

/** As `lookAt`, and blocks unless all but the commits is as the record has it. */
export async function lookAgain(sweep: Sweep, named?: PullRequestAddress): Promise<PullRequestView> {
  const { authority } = sweep.journal.state;
  const { host, base, number } = authority;
  const address = named ?? { host, repository: base.repository, number };
  const seen = await lookAt(sweep, await lookLocally(sweep), address).catch((error: unknown) => {
    const isMismatch = error instanceof Refusal && error.kind === 'refused';
    throw isMismatch ? cannotGoOn(sweep, 'authority-changed', error.message, ABANDON) : error;
  });
  const renamed = async (side: 'base' | 'head'): Promise<PullRequestLink['base']> => {
    const [was, { repository }] = [authority[side], seen.authority[side]];
    return (await isNowCalled(sweep, { ...was, host }, repository)) ? { ...was, repository } : was;
  };
  const before = { ...authority, base: await renamed('base'), head: await renamed('head') };
  const change = findChange(before, seen.authority);
  if (change !== undefined) throw cannotGoOn(sweep, 'authority-changed', change, ABANDON);
  return seen;
}

/** What every verb of an open sweep does before it acts. The base's tip is free to move. */
export async function confirmUnchanged(sweep: Sweep): Promise<PullRequestView> {
  const record = sweep.journal.state;
  requireNoOpenAttempt(record);
  const seen = await lookAgain(sweep);
  const expected = expectedRemoteHead(record);
  const found = seen.authority.target.remoteOid;
  if (found !== expected) {
    const reason = `the remote branch is at ${found}, not at ${expected}; nothing was changed`;
    throw new SweepRefusal('remote-moved', reason, { next: ROUTE });
  }
  requireCaughtUp(seen.authority);
  return seen;
}

export function requireNoOpenAttempt(record: SweepRecord): void {
  const attempt = findOpenAttempt(record);
  if (attempt === undefined) return;
  const reason = `the last ${attempt} has not been settled; nothing was changed, resume the sweep first`;
  throw new SweepRefusal('attempt-open', reason, { next: ROUTE });
}

/** GitHub moves a pull request's head a moment after its branch. */
export function requireCaughtUp({ head, target }: PullRequestLink): void {
  if (head.oid === target.remoteOid) return;
  const reason = `the branch is at ${target.remoteOid}, but GitHub still shows the pull request at ${head.oid}`;
  throw new SweepRefusal('head-lags', `${reason}; try again shortly`);
}

/** What must stay the same for as long as a sweep is open. */
export function linkageOf({ id, host, base, head, target }: PullRequestLink): Record<string, string> {
  return {
    'pull request': `${id} on ${host}`,
    base: `${base.repository.toLowerCase()}:${base.ref}`,
    head: `${head.repository.toLowerCase()}:${head.ref}`,
    branch: target.branch,
    destination: `${target.remote} ${target.ref}`,
  };
}

function findChange(before: PullRequestLink, after: PullRequestLink): string | undefined {
  const now = linkageOf(after);
  const [name, was] = Object.entries(linkageOf(before)).find(([key, value]) => now[key] !== value) ?? [];
  return name && `the ${name} was ${was} and is now ${now[name]}`;
}

/** Where a bare `git push` would go, and the repository on GitHub that that is. */
async function findHostedDestination(
  place: Workplace,
  config: GitConfig,
  branch: string | null,
): Promise<Destination> {
  if (branch === null)
    throw new SweepRefusal('no-destination', "HEAD is detached; check out the pull request's branch");
  const { remote, branch: ref, url, source, obstacle } = findDestination(config, branch);
  if (obstacle !== undefined) throw new SweepRefusal('no-destination', obstacle);
  const fetchSource = withoutLogin(url);
  const hosted = await resolveRemoteUrl(place, expandShorthand(config, url));
  if (hosted === undefined)
    throw new SweepRefusal('no-destination', `${branch} is pushed to ${fetchSource}, which is not on GitHub`);
  return {
    target: { branch, remote: withoutLogin(remote), ref, ...hosted, fetchSource },
    source,
    remote,
  };
}

/** Null if the remote has no such branch. */
export async function readRemoteHead(place: Workplace, to: Destination): Promise<string | null> {
  const answer = await readRemoteBranches(place, to.source, [to.target.ref]);
  if ('branches' in answer) return answer.branches[0]?.tip ?? null;
  const message = `cannot read ${to.target.remote}, try again: ${answer.failure}`;
  throw new SweepRefusal('remote-unreadable', message);
}
