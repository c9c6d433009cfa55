// The pull requests of many tasks, in one request.

import { type GitHubSystem, queryGitHubInPart } from '../system/github.ts';
import { type HostedRepository, ownerAndName, type PullRequest } from '../system/github-pulls.ts';

/** By its number, or else as the newest from a branch. */
export type Wanted = HostedRepository & ({ readonly number: number } | { readonly branch: string });

export interface Pull extends HostedRepository {
  readonly id: string;
  readonly number: number;
  readonly url: string;
  readonly state: 'OPEN' | 'CLOSED' | 'MERGED';
  readonly head: string;
  readonly branch: string;
  readonly baseBranch: string;
  readonly baseTip: string | undefined;
  readonly isConflicting: boolean;
  readonly checks: 'none' | 'running' | 'passed' | 'failed';
  readonly failedChecks: readonly FailedCheck[];
  /** Changes when someone writes there. */
  readonly stamp: string;
}

export interface FailedCheck {
  readonly name: string;
  readonly url: string | null;
  readonly summary: string | null;
  /** Its job in GitHub Actions, which has a log. */
  readonly job: number | undefined;
}

interface CheckNode {
  readonly name: string;
  readonly conclusion?: string | null;
  readonly state?: string;
  readonly url: string | null;
  readonly summary: string | null;
  readonly databaseId?: number | null;
  readonly checkSuite?: { readonly app: { readonly slug: string } | null };
}

interface PullNode extends Omit<PullRequest, 'isDraft' | 'reviewDecision' | 'headRepository' | 'drafts'> {
  readonly updatedAt: string;
  readonly comments: { readonly totalCount: number };
  readonly reviews: { readonly totalCount: number };
  readonly commits: { readonly nodes: readonly { readonly commit: CommitNode }[] } | null;
}

interface CommitNode {
  readonly oid: string;
  readonly statusCheckRollup: {
    readonly state: string;
    readonly contexts: { readonly nodes: readonly (CheckNode | null)[] };
  } | null;
}

interface Found {
  readonly pullRequest?: PullNode | null;
  readonly ref?: { readonly associatedPullRequests: { readonly nodes: readonly PullNode[] } } | null;
}

export const PULLS_PER_REQUEST = 50;

const FRAGMENT = `fragment Followed on PullRequest{
  id number url state mergeable updatedAt headRefName headRefOid
  baseRefName baseRef{target{oid}} baseRepository{nameWithOwner}
  comments(first:1){totalCount} reviews(first:1){totalCount}
  commits(last:1){nodes{commit{oid statusCheckRollup{state contexts(first:100){nodes{
    ...on CheckRun{name conclusion url:detailsUrl summary:title databaseId checkSuite{app{slug}}}
    ...on StatusContext{name:context state url:targetUrl summary:description}}}}}}}}`;
const NEWEST =
  'associatedPullRequests(states:[OPEN,MERGED],first:1,orderBy:{field:CREATED_AT,direction:DESC})';
const FAILURES = ['FAILURE', 'ERROR', 'TIMED_OUT', 'STARTUP_FAILURE'];

/** In the order asked for, with undefined for one that is not there. All are on the one host. */
export async function readPulls(
  system: GitHubSystem,
  host: string,
  wanted: readonly Wanted[],
): Promise<(Pull | undefined)[]> {
  const parts = wanted.map((one, n) => {
    const { owner, name } = ownerAndName(one.repository);
    const [type, field, which] =
      'number' in one
        ? ['Int', `pullRequest(number:$which${n}){...Followed}`, one.number]
        : [
            'String',
            `ref(qualifiedName:$which${n}){${NEWEST}{nodes{...Followed}}}`,
            `refs/heads/${one.branch}`,
          ];
    return {
      declared: `$owner${n}:String!,$name${n}:String!,$which${n}:${type}!`,
      field: `task${n}:repository(owner:$owner${n},name:$name${n}){${field}}`,
      variables: { [`owner${n}`]: owner, [`name${n}`]: name, [`which${n}`]: which },
    };
  });
  const data = await queryGitHubInPart<Record<string, Found>>(system, {
    host,
    query: `query Following(${parts.map(({ declared }) => declared)}){${parts.map(({ field }) => field).join('\n')}}\n${FRAGMENT}`,
    variables: Object.assign({}, ...parts.map(({ variables }) => variables)),
  });
  return wanted.map((one, n) => {
    const found = data[`task${n}`];
    const node = found?.pullRequest ?? found?.ref?.associatedPullRequests.nodes[0];
    return node ? pullFrom(one, node) : undefined;
  });
}

function pullFrom({ host, repository }: HostedRepository, node: PullNode): Pull {
  const { id, number, url, state, headRefOid: head, comments, reviews } = node;
  const commit = node.commits?.nodes[0]?.commit;
  const rollup = commit?.oid === head ? commit.statusCheckRollup : null;
  const failedChecks = (rollup?.contexts.nodes ?? []).flatMap((check) =>
    check && FAILURES.includes(check.conclusion ?? check.state ?? '') ? failureFrom(check) : [],
  );
  const unfailed = rollup === null ? 'none' : rollup.state === 'SUCCESS' ? 'passed' : 'running';
  return {
    host,
    repository: node.baseRepository?.nameWithOwner ?? repository,
    id,
    number,
    url,
    state,
    head,
    branch: node.headRefName,
    baseBranch: node.baseRefName,
    baseTip: node.baseRef?.target?.oid,
    isConflicting: node.mergeable === 'CONFLICTING',
    checks: failedChecks.length > 0 || FAILURES.includes(rollup?.state ?? '') ? 'failed' : unfailed,
    failedChecks,
    stamp: [id, node.updatedAt, comments.totalCount, reviews.totalCount].join(' '),
  };
}

function failureFrom({ name, url, summary, databaseId, checkSuite }: CheckNode): FailedCheck {
  return {
    name,
    url,
    summary,
    job: checkSuite?.app?.slug === 'github-actions' ? (databaseId ?? undefined) : undefined,
  };
}
