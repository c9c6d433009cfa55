// A pull request in memory, behind GitHub's published GraphQL schema. Its branches live in a bare repository.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { schema as published } from '@octokit/graphql-schema';
import { buildClientSchema, GraphQLError, graphqlSync } from 'graphql';

const schema = buildClientSchema(published.json as any, { assumeValid: true });
const WHEN = '2026-01-01T00:00:00Z';

export class GitHubModel {
  /** Change any field to change what GitHub says. `headRefOid` overrides the branch, as when GitHub lags. */
  pull: any;
  /** More open pull requests from the same branch, as `{ url }`. */
  rivals: any[] = [];
  comments: any[] = [];
  reviews: any[] = [];
  threads: any[] = [];
  /** Every mutation that took effect, as `{ name, id, body }`. */
  mutations: any[] = [];
  /** Names that the repository once had. */
  formerNames: string[] = [];
  /** Of each collaborator, by login. Null if the token may not list them. */
  permissions: Record<string, string> | null = { reviewer: 'WRITE', worker: 'WRITE' };
  /** Gives the checks of a commit, as `{ name, conclusion, log }`. One with no conclusion is running. */
  checksOf = (_commit: string): any[] => [];
  /** The logs of the checks that have been listed, by job number. */
  logs: string[] = [];
  #serial = 0;

  constructor(
    readonly bare,
    { host, repository, branch, base },
  ) {
    this.pull = {
      id: 'PR_7',
      number: 7,
      url: `https://${host}/${repository}/pull/7`,
      state: 'OPEN',
      isDraft: false,
      mergeable: 'MERGEABLE',
      updatedAt: WHEN,
      reviewDecision: null,
      baseRefName: base,
      baseRepository: { nameWithOwner: repository },
      headRefName: branch,
      headRepository: { nameWithOwner: repository },
    };
  }

  addComment(body, fields = {}) {
    return append(this.comments, this.#node('IC', { body, createdAt: WHEN, ...fields }));
  }

  addReview(body, fields = {}) {
    const review = this.#node('PRR', { state: 'COMMENTED', body, submittedAt: WHEN, ...fields });
    const authorCanPushToRepository = review.authorAssociation === 'COLLABORATOR';
    return append(this.reviews, { authorCanPushToRepository, ...review });
  }

  addThread(body, fields = {}, commentFields = {}) {
    const place = { path: 'a.txt', line: 1, diffSide: 'RIGHT', originalLine: 1 };
    const id = `PRRT_${++this.#serial}`;
    const thread = { id, isResolved: false, isOutdated: false, ...place, comments: [], ...fields };
    this.addReply(thread, body, commentFields);
    return append(this.threads, thread);
  }

  addReply(thread, body, fields = {}) {
    const usual = { createdAt: WHEN, state: 'SUBMITTED', diffHunk: '@@ -1 +1,2 @@\n one\n+two' };
    return append(thread.comments, this.#node('PRRC', { body, ...usual, ...fields }));
  }

  /** Submits the pending review of the token's login, or discards it. */
  endDraft(isSubmitted) {
    const end = (nodes, state) =>
      nodes.flatMap((node) => (node.state !== 'PENDING' ? node : isSubmitted ? { ...node, state } : []));
    this.reviews = end(this.reviews, 'COMMENTED');
    for (const thread of this.threads) thread.comments = end(thread.comments, 'SUBMITTED');
    this.threads = this.threads.filter(({ comments }) => comments.length > 0);
  }

  /** The body of GitHub's answer to a request. */
  execute({ query, variables }) {
    const { data, errors } = graphqlSync({
      schema,
      source: query,
      variableValues: variables,
      rootValue: this.#root(),
    });
    return {
      data,
      errors: errors?.map(({ message, path, extensions }) => ({ type: extensions.type, path, message })),
    };
  }

  #node(prefix, fields) {
    const id = `${prefix}_${++this.#serial}`;
    return { id, url: `${this.pull.url}#${id}`, ...by('reviewer'), isMinimized: false, ...fields };
  }

  #root() {
    const thread = (id) => this.threads.find((each) => each.id === id) ?? notFound(id);
    return {
      repository: ({ owner, name }) => this.#repository(`${owner}/${name}`),
      node: ({ id }) => (id === this.pull.id ? this.#pull() : threadView(thread(id))),
      addPullRequestReviewThreadReply: ({ input: { pullRequestReviewThreadId: id, body } }) => {
        const hasDraft = this.reviews.some(({ state }) => state === 'PENDING');
        const comment = this.addReply(thread(id), body, {
          ...by('worker'),
          ...(hasDraft && { state: 'PENDING' }),
        });
        // GitHub wraps each reply in a review of its own, with no text.
        if (!hasDraft) this.addReview('', by('worker'));
        this.mutations.push({ name: 'reply', id, body });
        return { comment };
      },
      resolveReviewThread: ({ input: { threadId: id } }) => {
        thread(id).isResolved = true;
        this.mutations.push({ name: 'resolve', id });
        return { thread: threadView(thread(id)) };
      },
      closePullRequest: ({ input: { pullRequestId: id } }) => {
        if (id !== this.pull.id) notFound(id);
        this.pull.state = 'CLOSED';
        this.mutations.push({ name: 'close', id });
        return { pullRequest: this.#pull() };
      },
    };
  }

  #repository(asked) {
    const { pull } = this;
    const name = this.formerNames.includes(asked) ? pull.baseRepository.nameWithOwner : asked;
    const is = (repository) => repository?.nameWithOwner.toLowerCase() === name.toLowerCase();
    if (!is(pull.baseRepository) && !is(pull.headRepository)) notFound(name);
    const associated = (ref, states) =>
      is(pull.headRepository) && ref === `refs/heads/${pull.headRefName}` && states.includes(pull.state)
        ? [this.#pull(), ...this.rivals]
        : [];
    return {
      nameWithOwner: name,
      collaborators: ({ login }) => {
        if (this.permissions === null)
          throw new GraphQLError('Must have push access', { extensions: { type: 'FORBIDDEN' } });
        const permission = this.permissions[login];
        return { edges: permission ? [{ permission, node: user(login) }] : [] };
      },
      pullRequest: ({ number }) => (number === pull.number ? this.#pull() : notFound(number)),
      ref: ({ qualifiedName: ref }) =>
        this.#tip(ref) && { associatedPullRequests: (args) => page(associated(ref, args.states), args) },
    };
  }

  #pull() {
    return {
      __typename: 'PullRequest',
      baseRef: () => {
        const oid = this.#tip(`refs/heads/${this.pull.baseRefName}`);
        return oid && { target: { __typename: 'Commit', oid } };
      },
      headRefOid: () => this.#tip(`refs/heads/${this.pull.headRefName}`),
      comments: (args) => page(this.comments, args),
      reviews: (args) =>
        page(
          this.reviews.filter(({ state }) => args.states?.includes(state) ?? true),
          args,
        ),
      commits: () => ({ nodes: [{ commit: this.#headCommit() }] }),
      reviewThreads: (args) => page(this.threads.map(threadView), args),
      ...this.pull,
    };
  }

  #headCommit() {
    const oid = this.pull.headRefOid ?? this.#tip(`refs/heads/${this.pull.headRefName}`);
    const runs = this.checksOf(oid).map(({ log, ...run }) => ({
      __typename: 'CheckRun',
      databaseId: log === undefined ? null : this.logs.push(log) - 1,
      checkSuite: { app: { slug: log === undefined ? 'other' : 'github-actions' } },
      status: run.conclusion ? 'COMPLETED' : 'IN_PROGRESS',
      detailsUrl: `${this.pull.url}/checks`,
      ...run,
    }));
    const hasFailed = runs.some(({ conclusion }) => conclusion === 'FAILURE');
    const state = hasFailed ? 'FAILURE' : runs.every(({ conclusion }) => conclusion) ? 'SUCCESS' : 'PENDING';
    return {
      oid,
      statusCheckRollup: runs.length > 0 ? { state, contexts: (args) => page(runs, args) } : null,
    };
  }

  #tip(ref) {
    const loose = join(this.bare, ref);
    const tip = existsSync(loose)
      ? readFileSync(loose)
      : execFileSync('git', ['--git-dir', this.bare, 'for-each-ref', '--format=%(objectname)', ref], {
          env: { PATH: '/usr/bin:/bin' },
        });
    return tip.toString().trim() || null;
  }
}

/** The fields of something that this login wrote. The token's own is `worker`. */
export function by(login, authorAssociation = 'COLLABORATOR') {
  return { author: user(login), authorAssociation, viewerDidAuthor: login === 'worker' };
}

function user(login) {
  return { __typename: 'User', login };
}

function append(list, node) {
  list.push(node);
  return node;
}

function threadView(thread) {
  return {
    __typename: 'PullRequestReviewThread',
    ...thread,
    comments: (args) => page(thread.comments, args),
  };
}

function page(nodes, { first, after }) {
  if (!(first >= 1 && first <= 100)) {
    const type = first === undefined ? 'MISSING_PAGINATION_BOUNDARIES' : 'EXCESSIVE_PAGINATION';
    throw new GraphQLError('first must be between 1 and 100', { extensions: { type } });
  }
  const start = Number(after ?? 0);
  const end = Math.min(start + first, nodes.length);
  return {
    totalCount: nodes.length,
    nodes: nodes.slice(start, end),
    pageInfo: { hasNextPage: end < nodes.length, endCursor: end > start ? String(end) : null },
  };
}

function notFound(what): never {
  throw new GraphQLError(`Could not resolve ${what}`, { extensions: { type: 'NOT_FOUND' } });
}
