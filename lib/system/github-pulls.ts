// Finding and reading a pull request.
import { Refusal } from './errors.ts';
import type { GitConfig } from './git.ts';
import { type GitHubSystem, queryGitHub, queryGitHubInPart } from './github.ts';
import { describeFailure } from './programs.ts';

export interface HostedRepository {
  readonly host: string;
  /** `owner/name`. GitHub ignores its letter case. */
  readonly repository: string;
}

export interface PullRequestAddress extends HostedRepository {
  readonly number: number;
}

export interface PullRequest {
  readonly id: string;
  readonly number: number;
  readonly url: string;
  readonly state: 'OPEN' | 'CLOSED' | 'MERGED';
  readonly isDraft: boolean;
  readonly mergeable: string;
  readonly reviewDecision: string | null;
  readonly baseRefName: string;
  readonly baseRef: { readonly target: { readonly oid: string } | null } | null;
  readonly baseRepository: { readonly nameWithOwner: string } | null;
  readonly headRefName: string;
  readonly headRefOid: string;
  readonly headRepository: { readonly nameWithOwner: string } | null;
  /** A review that our own login has begun and not submitted. Nobody else's can be seen. */
  readonly drafts: { readonly totalCount: number } | null;
}

const OPEN_FOR_BRANCH = `query OpenPullRequests($owner:String!,$name:String!,$ref:String!){
  repository(owner:$owner,name:$name){ref(qualifiedName:$ref){
    associatedPullRequests(states:OPEN,first:2){nodes{url}}}}}`;

const PULL_REQUEST = `query PullRequest($owner:String!,$name:String!,$number:Int!){
  repository(owner:$owner,name:$name){pullRequest(number:$number){
    id number url state isDraft mergeable reviewDecision
    baseRefName baseRef{target{oid}} baseRepository{nameWithOwner}
    headRefName headRefOid headRepository{nameWithOwner}
    drafts:reviews(states:PENDING,first:1){totalCount}}}}`;

const NAME = 'query Name($owner:String!,$name:String!){repository(owner:$owner,name:$name){nameWithOwner}}';

const REMOTE_URL =
  /^(?:(?:https?|ssh|git):\/\/(?:[^/]*@)?(\w[\w.-]*)(?::\d+)?\/|(?:[^/@]*@)?(\w[\w.-]*):\/?)([\w.-]+\/[\w.-]+?)(?:\.git)?\/*$/i;

/** Reads an HTTP, SSH or scp-style remote URL. Undefined for anything else, such as a local path. */
export function parseRemoteUrl(url: string): HostedRepository | undefined {
  const [, urlHost, scpHost, repository] = REMOTE_URL.exec(url.trim()) ?? [];
  const host = urlHost ?? scpHost;
  return host && repository ? { host: apiHost(host), repository } : undefined;
}

/** As `parseRemoteUrl`, with the host that an alias in the user's SSH configuration stands for. */
export async function resolveRemoteUrl(
  { programs }: GitHubSystem,
  url: string,
): Promise<HostedRepository | undefined> {
  const hosted = parseRemoteUrl(url);
  if (hosted === undefined || hosted.host === 'github.com' || /^\s*(https?|git):\/\//i.test(url))
    return hosted;
  // -G prints the configuration and connects to nothing. It matches a host in the letter case that was given.
  const alias = REMOTE_URL.exec(url.trim())?.slice(1, 3).join('') ?? '';
  const outcome = await programs.run('ssh', ['-G', '--', alias], { timeoutMs: 10_000 });
  if (outcome.end === 'not-started') return hosted;
  const hostname = /^hostname (\S+)$/m.exec(outcome.stdout)?.[1];
  if (hostname === undefined) {
    const reason = `cannot tell which host ${alias} is, try again: ${describeFailure('ssh', outcome)}`;
    throw new Refusal('remote-unreadable', reason);
  }
  const host = apiHost(hostname);
  // A real domain may be reached through an address or a tunnel that does not serve its API.
  return host === 'github.com' || !/\.[a-z]+$/.test(hosted.host) ? { ...hosted, host } : hosted;
}

/**
 * Git's `insteadOf` makes a shorthand such as `gh:acme/app` a URL. One that has a real domain stays as it is, since
 * what that is rewritten to is a mirror or another protocol.
 */
export function expandShorthand(config: GitConfig, url: string): string {
  if (parseRemoteUrl(url)?.host.includes('.')) return url;
  const rewrites = (kind: string): string[] =>
    [...config]
      .flatMap(([key, prefixes]) => prefixes.map((prefix = '') => ({ key, prefix })))
      .filter(
        ({ key, prefix }) => key.startsWith('url.') && key.endsWith(`.${kind}`) && url.startsWith(prefix),
      )
      .sort((one, other) => other.prefix.length - one.prefix.length)
      .map(({ key, prefix }) => key.slice('url.'.length, -`.${kind}`.length) + url.slice(prefix.length));
  const [expanded = url] = [...rewrites('pushinsteadof'), ...rewrites('insteadof')];
  return parseRemoteUrl(expanded) ? expanded : url;
}

/** Also reads the address of one of its tabs or comments, as copied from a browser. */
export function parsePullRequestUrl(url: string): PullRequestAddress | undefined {
  const [, host, repository, number] =
    /^https?:\/\/(\w[\w.-]*)\/([\w.-]+\/[\w.-]+)\/pull\/(\d{1,9})(?:[/?#].*)?$/i.exec(url.trim()) ?? [];
  return host && repository ? { host: apiHost(host), repository, number: Number(number) } : undefined;
}

export function isSameRepository(one: HostedRepository, other: HostedRepository): boolean {
  return one.host === other.host && one.repository.toLowerCase() === other.repository.toLowerCase();
}

/** Whether that is the repository now called `name`. GitHub keeps the old name of one that was renamed or moved. */
export async function isNowCalled(
  system: GitHubSystem,
  { host, repository }: HostedRepository,
  name: string,
): Promise<boolean> {
  if (isSameRepository({ host, repository }, { host, repository: name })) return true;
  const request = { host, query: NAME, variables: ownerAndName(repository) };
  const data = await queryGitHubInPart<{ repository: { nameWithOwner: string } }>(system, request);
  return data.repository?.nameWithOwner === name;
}

/** The open pull requests whose head is this branch. It stops at two, which is already one too many. */
export async function findOpenPullRequests(
  system: GitHubSystem,
  { host, repository }: HostedRepository,
  branch: string,
): Promise<PullRequestAddress[]> {
  type Found = { ref: { associatedPullRequests: { nodes: { url: string }[] } } | null };
  const variables = { ...ownerAndName(repository), ref: `refs/heads/${branch}` };
  const data = await queryGitHub<{ repository: Found | null }>(system, {
    host,
    query: OPEN_FOR_BRANCH,
    variables,
  });
  const nodes = data.repository?.ref?.associatedPullRequests.nodes ?? [];
  return nodes.flatMap(({ url }) => parsePullRequestUrl(url) ?? []).map((address) => ({ ...address, host }));
}

export async function readPullRequest(
  system: GitHubSystem,
  { host, repository, number }: PullRequestAddress,
): Promise<PullRequest> {
  type Found = { pullRequest: PullRequest | null };
  const variables = { ...ownerAndName(repository), number };
  const data = await queryGitHub<{ repository: Found | null }>(system, {
    host,
    query: PULL_REQUEST,
    variables,
  });
  if (data.repository?.pullRequest) return data.repository.pullRequest;
  throw new Refusal('github-not-found', `${host} has no pull request ${repository}#${number}`);
}

function apiHost(host: string): string {
  return host.toLowerCase().replace(/^(www|ssh)\.(?=github\.com$)/, '');
}

export function ownerAndName(repository: string): { owner: string; name: string } {
  const [owner = '', name = ''] = repository.split('/');
  return { owner, name };
}
