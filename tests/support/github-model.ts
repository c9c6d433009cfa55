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
    return append(
      this.reviews,
      this.#node('PRR', { state: 'COMMENTED', body, submittedAt: WHEN, ...fields }),
    );
  }

  addThread(body, fields = {}) {
    const place = { path: 'a.txt', line: 1, diffSide: 'RIGHT', originalLine: 1 };
    const id = `PRRT_${++this.#serial}`;
    const thread = { id, isResolved: false, isOutdated: false, ...place, comments: [], ...fields };
    this.addReply(thread, body);
    return append(this.threads, thread);
  }

  addReply(thread, body, fields = {}) {
    return append(thread.comments, this.#node('PRRC', { body, createdAt: WHEN, ...fields }));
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
    return { id, url: `${this.pull.url}#${id}`, author: user('reviewer'), ...fields };
  }

  #root() {
    const thread = (id) => this.threads.find((each) => each.id === id) ?? notFound(id);
    return {
      repository: ({ owner, name }) => this.#repository(`${owner}/${name}`),
      node: ({ id }) => (id === this.pull.id ? this.#pull() : threadView(thread(id))),
      addPullRequestReviewThreadReply: ({ input: { pullRequestReviewThreadId: id, body } }) => {
        const comment = this.addReply(thread(id), body, { author: user('worker') });
        // GitHub wraps each reply in a review of its own, with no text.
        this.addReview('', { author: user('worker') });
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

  #repository(name) {
    const { pull } = this;
    const is = (repository) => repository?.nameWithOwner.toLowerCase() === name.toLowerCase();
    if (!is(pull.baseRepository) && !is(pull.headRepository)) notFound(name);
    const associated = (ref, states) =>
      is(pull.headRepository) && ref === `refs/heads/${pull.headRefName}` && states.includes(pull.state)
        ? [this.#pull(), ...this.rivals]
        : [];
    return {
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
      reviews: (args) => page(this.reviews, args),
      reviewThreads: (args) => page(this.threads.map(threadView), args),
      ...this.pull,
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
    nodes: nodes.slice(start, end),
    pageInfo: { hasNextPage: end < nodes.length, endCursor: end > start ? String(end) : null },
  };
}

function notFound(what): never {
  throw new GraphQLError(`Could not resolve ${what}`, { extensions: { type: 'NOT_FOUND' } });
}
