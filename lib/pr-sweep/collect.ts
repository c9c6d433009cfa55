import { Refusal } from '../system/errors.ts';
import { type GitHubSystem, queryGitHub, queryGitHubInPart } from '../system/github.ts';
import { ownerAndName } from '../system/github-pulls.ts';
import type { Comment, Feedback, Review, Thread } from './record.schema.ts';
import { asksNothing, listItems, MAX_ITEMS, omit, rewrite } from './record.ts';
import { SweepRefusal } from './refusal.ts';

// Reads feedback whole or not at all. Each request asks for the next page of every list that has one.

export interface ThreadState extends Pick<Thread, 'isResolved' | 'comments'> {
  /** Comments in our own login's pending review, which nobody else can see. */
  readonly draftIds: string[];
}

type ThreadComment = Comment & { readonly state: string };

interface ThreadNode extends Omit<Thread, 'comments'> {
  readonly comments: Page<ThreadComment>;
  readonly opening: Pick<Page<{ diffHunk: string; originalCommit: { oid: string } | null }>, 'nodes'>;
}

interface Page<N> {
  readonly pageInfo: { readonly hasNextPage: boolean; readonly endCursor: string | null };
  readonly nodes: readonly (N | null)[] | null;
}

/** A list that has a page still to be read. */
interface Reading<N extends { id: string } = { id: string }> {
  readonly list: keyof typeof LISTS;
  readonly parentId: string;
  readonly after: string | null;
  /** Gets each node, and the fields that were asked of its parent. */
  take(node: N, parent: { readonly isResolved: boolean }): void;
}

const MAX_REQUESTS = 100;
const PAGE = 'pageInfo{hasNextPage endCursor}';
const PROVENANCE = 'author{login} authorAssociation viewerDidAuthor isMinimized minimizedReason';
const COMMENT = `id url body createdAt ${PROVENANCE}`;
const REVIEW = `id url state body submittedAt authorCanPushToRepository ${PROVENANCE}`;
const THREAD = `id isResolved isOutdated path line diffSide startLine startDiffSide originalLine originalStartLine
  opening:comments(first:1){nodes{diffHunk originalCommit{oid}}}
  comments(first:100){${PAGE} nodes{state ${COMMENT}}}`;
const HUNK_LINES = 6;
const HUNK_LENGTH = 600;

const LISTS = {
  comments: { parent: 'PullRequest{', field: 'comments', node: COMMENT },
  reviews: { parent: 'PullRequest{', field: 'reviews', node: REVIEW },
  threads: { parent: 'PullRequest{', field: 'reviewThreads', node: THREAD },
  replies: { parent: 'PullRequestReviewThread{isResolved ', field: 'comments', node: `state ${COMMENT}` },
};

/** All that has been published. The drafts of our own login are nobody's feedback yet. */
export async function collectFeedback(
  system: GitHubSystem,
  link: Feedback['pullRequest'],
): Promise<Feedback> {
  const { id, number, url, host, base, head } = link;
  const conversationComments: Comment[] = [];
  const reviews: Review[] = [];
  const threads: Thread[] = [];
  const pager = new Pager(system, host);
  const first = { parentId: id, after: null };
  pager.add<Comment>({ ...first, list: 'comments', take: (node) => conversationComments.push(node) });
  pager.add<Review>({ ...first, list: 'reviews', take: (node) => reviews.push(node) });
  pager.add<ThreadNode>({
    ...first,
    list: 'threads',
    take({ opening, ...node }): void {
      const { diffHunk = '', originalCommit } = opening.nodes?.[0] ?? {};
      const thread: Thread = {
        ...node,
        comments: [],
        diffHunk: diffHunk.split('\n').slice(-HUNK_LINES).join('\n').slice(-HUNK_LENGTH),
        ...(originalCommit && { commit: originalCommit.oid }),
      };
      threads.push(thread);
      const take = ({ state, ...comment }: ThreadComment): void => {
        if (state !== 'PENDING') thread.comments.push(comment);
      };
      pager.accept({ list: 'replies', parentId: node.id, after: null, take }, node, node.comments);
    },
  });
  await pager.drain();
  return {
    pullRequest: { id, number, url, host, base, head },
    conversationComments,
    reviews: reviews.filter(({ state }) => state !== 'PENDING'),
    reviewThreads: threads.filter(({ comments }) => comments.length > 0),
  };
}

/** Undefined if the thread has been deleted. */
export async function readThread(
  system: GitHubSystem,
  host: string,
  id: string,
): Promise<ThreadState | undefined> {
  const thread: ThreadState = { isResolved: false, comments: [], draftIds: [] };
  const pager = new Pager(system, host);
  pager.add<ThreadComment>({
    list: 'replies',
    parentId: id,
    after: null,
    take({ state, ...comment }, { isResolved }): void {
      if (state === 'PENDING') thread.draftIds.push(comment.id);
      else thread.comments.push(comment);
      thread.isResolved = isResolved;
    },
  });
  try {
    await pager.drain();
  } catch (error) {
    if (error instanceof Refusal && error.code === 'github-not-found') return undefined;
    throw error;
  }
  return thread;
}

class Pager {
  private readonly waiting: Reading[] = [];
  private readonly ids = new Set<string>();
  private readonly cursors = new Set<string>();

  constructor(
    private readonly system: GitHubSystem,
    private readonly host: string,
  ) {}

  add<N extends { id: string }>(reading: Reading<N>): void {
    this.waiting.push(reading);
  }

  async drain(): Promise<void> {
    type Parent = { isResolved: boolean; page?: Page<{ id: string }> };
    for (let requests = 0; this.waiting.length > 0; requests++) {
      if (requests === MAX_REQUESTS) throw tooMuch(`${MAX_REQUESTS} requests`);
      const round = this.waiting.splice(0);
      const data = await queryGitHub<Record<string, Parent | null>>(this.system, {
        host: this.host,
        ...ask(round),
      });
      for (const [index, reading] of round.entries()) {
        const parent = data[`list${index}`];
        if (!parent?.page) throw inconsistent(`no ${reading.list} for ${reading.parentId}`);
        this.accept(reading, parent, parent.page);
      }
    }
  }

  accept<N extends { id: string }>(
    reading: Reading<N>,
    parent: { isResolved: boolean },
    page: Page<N>,
  ): void {
    for (const node of page.nodes ?? [null]) {
      if (node === null) throw inconsistent(`a gap among the ${reading.list}`);
      if (this.ids.has(node.id)) throw inconsistent(`the item ${node.id} twice`);
      if (this.ids.add(node.id).size > MAX_ITEMS) throw tooMuch(`${MAX_ITEMS} items`);
      reading.take(node, parent);
    }
    const { hasNextPage, endCursor: after } = page.pageInfo;
    if (!hasNextPage) return;
    const cursor = `${reading.list} ${reading.parentId} ${after}`;
    if (after === null || this.cursors.has(cursor))
      throw inconsistent(`the same page of ${reading.list} again`);
    this.cursors.add(cursor);
    this.add({ ...reading, after });
  }
}

function ask(round: readonly Reading[]): { query: string; variables: Record<string, string | null> } {
  const declared = round.map((_reading, n) => `$id${n}:ID!,$after${n}:String`);
  const fields = round.map(({ list }, n) => {
    const { parent, field, node } = LISTS[list];
    const page = `page:${field}(first:100,after:$after${n}){${PAGE} nodes{${node}}}`;
    return `list${n}:node(id:$id${n}){...on ${parent}${page}}}`;
  });
  const variables = round.flatMap(({ parentId, after }, n) => [
    [`id${n}`, parentId],
    [`after${n}`, after],
  ]);
  return {
    query: `query Feedback(${declared.join(',')}){${fields.join('\n')}}`,
    variables: Object.fromEntries(variables),
  };
}

function tooMuch(limit: string): SweepRefusal {
  const message = `the feedback is over the limit of ${limit}; none of it was saved, so a person has to answer it on GitHub`;
  return new SweepRefusal('feedback-too-large', message);
}

function inconsistent(what: string): SweepRefusal {
  const message = `GitHub gave ${what}; no feedback was saved, try again`;
  return new SweepRefusal('feedback-inconsistent', message);
}

// Anyone can comment on a public pull request. An agent that nobody watches is not shown what they wrote.

interface Collaborators {
  readonly edges: readonly { readonly permission: string; readonly node: { readonly login: string } }[];
}

/** Takes out the words of everyone who is not known to have write access. Our own login's stay. */
export async function withholdOutsiders(system: GitHubSystem, snapshot: Feedback): Promise<Feedback> {
  const writers = await findWriters(system, snapshot);
  return rewrite(snapshot, (item) => {
    const { kind, node } = item;
    const isTrusted = node.viewerDidAuthor || writers.has(node.author?.login);
    return isTrusted || (kind === 'review' && asksNothing(node)) ? node : omit(item, 'no-write-access', 0);
  });
}

/** A review says whether its author can push. A member or a collaborator may be allowed only to read. */
async function findWriters(system: GitHubSystem, snapshot: Feedback): Promise<Set<string | undefined>> {
  const nodes = listItems(snapshot).flatMap(({ kind, node }) => (kind === 'thread' ? [] : node));
  const loginsOf = (some: readonly (Comment | Review)[]): string[] =>
    some.flatMap(({ author }) => author?.login ?? []);
  const writers = new Set([
    ...loginsOf(nodes.filter(({ authorAssociation }) => authorAssociation === 'OWNER')),
    ...loginsOf(snapshot.reviews.filter(({ authorCanPushToRepository }) => authorCanPushToRepository)),
  ]);
  const reviewers = new Set(loginsOf(snapshot.reviews));
  const insiders = nodes.filter(
    ({ authorAssociation = '', viewerDidAuthor }) =>
      !viewerDidAuthor && ['MEMBER', 'COLLABORATOR'].includes(authorAssociation),
  );
  const unsure = [...new Set(loginsOf(insiders))].filter(
    (login) => !writers.has(login) && !reviewers.has(login),
  );
  return new Set([...writers, ...(unsure.length > 0 ? await askWhoWrites(system, snapshot, unsure) : [])]);
}

/** GitHub answers this only for a login that can push itself. Without an answer, nobody counts. */
async function askWhoWrites(
  system: GitHubSystem,
  { pullRequest: { host, base } }: Feedback,
  logins: readonly string[],
): Promise<string[]> {
  const declared = logins.map((_login, n) => `$login${n}:String!`);
  const fields = logins.map(
    (_login, n) => `who${n}:collaborators(login:$login${n},first:1){edges{permission node{login}}}`,
  );
  const { repository } = await queryGitHubInPart<{ repository: Record<string, Collaborators | null> }>(
    system,
    {
      host,
      query: `query Writers($owner:String!,$name:String!,${declared}){repository(owner:$owner,name:$name){${fields.join(' ')}}}`,
      variables: {
        ...ownerAndName(base.repository),
        ...Object.fromEntries(logins.map((login, n) => [`login${n}`, login])),
      },
    },
  );
  return Object.values(repository ?? {})
    .flatMap((found) => found?.edges ?? [])
    .flatMap(({ permission, node }) =>
      ['ADMIN', 'MAINTAIN', 'WRITE'].includes(permission) ? node.login : [],
    );
}
