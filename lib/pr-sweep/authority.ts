// Looks at the worktree, the remote and the pull request, and holds what it sees against the record.

import { Refusal } from '../system/errors.ts';
import { type GitConfig, readGitConfig } from '../system/git.ts';
import { readWorktree, type WorktreeState } from '../system/git-status.ts';
import {
  isSameRepository,
  type PullRequest,
  type PullRequestAddress,
  readPullRequest,
} from '../system/github-pulls.ts';
import { blocked, type Desk, Detour, ROUTE, type Sweep } from './desk.ts';
import { type Destination, findDestination, readRemoteHead } from './destination.ts';
import type { Authority, SweepRecord } from './record.schema.ts';
import { findOpenAttempt } from './record.ts';

export interface Local {
  readonly worktree: WorktreeState;
  readonly config: GitConfig;
  readonly destination: Destination;
}

export interface Sighting extends Local {
  readonly pull: PullRequest;
  readonly authority: Authority;
}

export async function lookLocally(desk: Desk): Promise<Local> {
  const [worktree, config] = await Promise.all([
    readWorktree(desk, desk.repository),
    readGitConfig(desk.git, desk.repository),
  ]);
  return { worktree, config, destination: await findDestination(desk, config, worktree.branch) };
}

/** Refuses unless this is an open pull request whose head is the worktree's destination. */
export async function lookAt(desk: Desk, local: Local, address: PullRequestAddress): Promise<Sighting> {
  const { target } = local.destination;
  const mismatch = (reason: string): Refusal =>
    new Refusal('wrong-pull-request', `${address.repository}#${address.number} ${reason}`);
  if (address.host !== target.host)
    throw mismatch(`is on ${address.host}, but ${target.branch} is pushed to ${target.host}`);
  const [pull, remoteOid] = await Promise.all([
    readPullRequest(desk, address),
    readRemoteHead(desk, local.destination),
  ]);
  if (pull.state !== 'OPEN') throw mismatch(`is ${pull.state.toLowerCase()}`);
  const [baseRepository, baseOid] = [pull.baseRepository?.nameWithOwner, pull.baseRef?.target?.oid];
  if (baseRepository === undefined || baseOid === undefined) throw mismatch('has lost its base branch');
  const headRepository = pull.headRepository?.nameWithOwner;
  if (headRepository === undefined || remoteOid === null)
    throw mismatch(`has no branch ${target.ref} at ${target.remote}`);
  if (
    !isSameRepository({ ...target, repository: headRepository }, target) ||
    pull.headRefName !== target.ref
  ) {
    const pushed = `${target.branch} is pushed to ${target.repository}:${target.ref}`;
    throw mismatch(`comes from ${headRepository}:${pull.headRefName}, but ${pushed}`);
  }
  const authority: Authority = {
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
export async function lookAgain(
  desk: Desk,
  { authority }: SweepRecord,
  named?: PullRequestAddress,
): Promise<Sighting> {
  const { host, base, number } = authority;
  const address = named ?? { host, repository: base.repository, number };
  const seen = await lookAt(desk, await lookLocally(desk), address).catch((error: unknown) => {
    const isMismatch = error instanceof Refusal && error.kind === 'refused';
    throw isMismatch ? blocked(desk, 'authority-changed', error.message) : error;
  });
  const change = findChange(authority, seen.authority);
  if (change !== undefined) throw blocked(desk, 'authority-changed', change);
  return seen;
}

/** What every verb of an open sweep does before it acts. The base's tip is free to move. */
export async function confirm(sweep: Sweep): Promise<Sighting> {
  const record = sweep.journal.state;
  const attempt = findOpenAttempt(record);
  if (attempt !== undefined) {
    const reason = `the last ${attempt} has not been settled; nothing was changed, resume the sweep first`;
    throw new Detour('attempt-open', reason, 'refused', ROUTE);
  }
  const seen = await lookAgain(sweep, record);
  const [expected, found] = [
    record.publicationHead ?? record.original.lease,
    seen.authority.target.remoteOid,
  ];
  if (found !== expected) {
    const reason = `the remote branch is at ${found}, not at ${expected}; nothing was changed`;
    throw new Detour('remote-moved', reason, 'refused', ROUTE);
  }
  requireCaughtUp(seen.authority);
  return seen;
}

/** GitHub moves a pull request's head a moment after its branch. */
export function requireCaughtUp({ head, target }: Authority): void {
  if (head.oid === target.remoteOid) return;
  const reason = `the branch is at ${target.remoteOid}, but GitHub still shows the pull request at ${head.oid}`;
  throw new Refusal('head-lags', `${reason}; try again shortly`, 'later');
}

/** What must stay the same for as long as a sweep is open. */
export function linkageOf({ id, host, base, head, target }: Authority): Record<string, string> {
  return {
    'pull request': `${id} on ${host}`,
    base: `${base.repository.toLowerCase()}:${base.ref}`,
    head: `${head.repository.toLowerCase()}:${head.ref}`,
    branch: target.branch,
    destination: `${target.remote} (${target.fetchSource}) ${target.ref}`,
  };
}

function findChange(before: Authority, after: Authority): string | undefined {
  const now = linkageOf(after);
  const [name, was] = Object.entries(linkageOf(before)).find(([key, value]) => now[key] !== value) ?? [];
  return name && `the ${name} was ${was} and is now ${now[name]}`;
}
