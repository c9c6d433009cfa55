import { Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';

export const Oid = Type.String({ pattern: '^[0-9a-f]{40}([0-9a-f]{24})?$' });
export const Digest = Type.String({ pattern: '^[0-9a-f]{64}$' });
export const Id = Type.String({ pattern: '^[!-~]+$' });
export const ItemKind = OneOf('conversation_comment', 'review', 'thread', 'thread_comment');
export type ItemKind = Static<typeof ItemKind>;

const Tip = Exact({ repository: Type.String(), ref: Type.String(), oid: Oid });
export const PULL_REQUEST_FIELDS = {
  id: Id,
  number: Type.Integer({ minimum: 1 }),
  url: Type.String(),
  host: Type.String({ pattern: '^\\w[\\w.-]*$' }),
  base: Tip,
  head: Tip,
};

const Author = Nullable(Exact({ login: Type.String(), __typename: Type.Optional(Type.String()) }));
const Line = Nullable(Type.Integer());

const Comment = Exact({
  id: Id,
  url: Type.String(),
  body: Type.String(),
  createdAt: Type.String(),
  author: Author,
});
export type Comment = Static<typeof Comment>;

const Review = Exact({
  id: Id,
  url: Type.String(),
  state: Type.String(),
  body: Type.String(),
  submittedAt: Nullable(Type.String()),
  author: Author,
});
export type Review = Static<typeof Review>;

const Thread = Exact({
  id: Id,
  isResolved: Type.Boolean(),
  isOutdated: Type.Boolean(),
  path: Type.String(),
  line: Line,
  diffSide: Type.String(),
  startLine: Line,
  startDiffSide: Nullable(Type.String()),
  originalLine: Line,
  originalStartLine: Line,
  comments: Type.Array(Comment),
});
export type Thread = Static<typeof Thread>;

export const Feedback = Exact({
  pullRequest: Exact(PULL_REQUEST_FIELDS),
  conversationComments: Type.Array(Comment),
  reviews: Type.Array(Review),
  reviewThreads: Type.Array(Thread),
});
export type Feedback = Static<typeof Feedback>;

/** A piece of feedback, with the fields that GitHub gave for it. A thread's comments are items too. */
export const Item = Type.Union([
  Exact({ id: Id, kind: Type.Literal('conversation_comment'), node: Comment }),
  Exact({ id: Id, kind: Type.Literal('review'), node: Review }),
  Exact({ id: Id, kind: Type.Literal('thread'), node: Thread }),
  Exact({ id: Id, kind: Type.Literal('thread_comment'), node: Comment, threadId: Id }),
]);
export type Item = Static<typeof Item>;
