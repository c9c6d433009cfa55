// What a worktree stores of its sweeps: the feedback, the open sweep, its invocation, and what outlasts them.
import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';

export const Oid = Type.String({ pattern: '^[0-9a-f]{40}([0-9a-f]{24})?$' });
export const Digest = Type.String({ pattern: '^[0-9a-f]{64}$' });
export const Id = Type.String({ pattern: '^[!-~]+$' });
export const ItemKind = OneOf('conversation_comment', 'review', 'thread', 'thread_comment');
export type ItemKind = Static<typeof ItemKind>;

const Tip = Exact({ repository: Type.String(), ref: Type.String(), oid: Oid });
const PULL_REQUEST_FIELDS = {
  id: Id,
  number: Type.Integer({ minimum: 1 }),
  url: Type.String(),
  host: Type.String({ pattern: '^\\w[\\w.-]*$' }),
  base: Tip,
  head: Tip,
};

const Author = Nullable(Exact({ login: Type.String(), __typename: Type.Optional(Type.String()) }));
const Line = Nullable(Type.Integer());

/** Records of version 3 and earlier may lack any of these. */
const PROVENANCE = {
  authorAssociation: Type.Optional(Type.String()),
  viewerDidAuthor: Type.Optional(Type.Boolean()),
  isMinimized: Type.Optional(Type.Boolean()),
  minimizedReason: Type.Optional(Nullable(Type.String())),
  omitted: Type.Optional(
    Exact(
      { why: OneOf('size', 'no-write-access'), digest: Digest },
      'The body is only the start of the text, or none of it. The digest is that of the whole item.',
    ),
  ),
};

const Comment = Exact({
  id: Id,
  url: Type.String(),
  body: Type.String(),
  createdAt: Type.String(),
  author: Author,
  ...PROVENANCE,
});
export type Comment = Static<typeof Comment>;

const Review = Exact({
  id: Id,
  url: Type.String(),
  state: Type.String(),
  body: Type.String(),
  submittedAt: Nullable(Type.String()),
  author: Author,
  authorCanPushToRepository: Type.Optional(Type.Boolean()),
  ...PROVENANCE,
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
  diffHunk: Type.Optional(Type.String({ description: 'The last lines of the diff that it is about.' })),
  commit: Type.Optional(Type.String({ description: 'The commit that was under review.' })),
});
export type Thread = Static<typeof Thread>;

const Feedback = Exact({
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

/** `blocked` waits for a person. `muted` was hidden on GitHub, or is withheld. Only `unsettled` calls for a sweep. */
export const Standing = OneOf('unsettled', 'settled', 'blocked', 'muted');
export type Standing = Static<typeof Standing>;

export const SweepPhase = OneOf(
  'triage',
  'recorded',
  'published',
  'refresh-pending',
  'refreshed',
  'resolving',
  'resolved',
);
export type SweepPhase = Static<typeof SweepPhase>;

const PullRequestLink = Exact({
  ...PULL_REQUEST_FIELDS,
  headFetchSource: Type.String(),
  target: Exact({
    branch: Type.String(),
    remote: Type.String(),
    ref: Type.String(),
    repository: Type.String(),
    host: Type.String(),
    fetchSource: Type.String(),
    remoteOid: Oid,
  }),
});
export type PullRequestLink = Static<typeof PullRequestLink>;

export const ItemDisposition = OneOf('addressed', 'non-actionable', 'blocked');
export const ItemDecision = Exact({
  id: Id,
  kind: ItemKind,
  disposition: ItemDisposition,
  note: Type.String(),
  commit: Type.Optional(Oid),
  foundIn: Type.Optional(
    Type.String({ description: 'The commit that has the fix, since the branch moved.' }),
  ),
  forPerson: Type.Optional(
    Type.Literal(true, { description: 'It was blocked on purpose, not for being new.' }),
  ),
});
export type ItemDecision = Static<typeof ItemDecision>;

export const CheckList = Type.Array(Exact({ command: Type.String(), args: Type.Array(Type.String()) }));
export type CheckList = Static<typeof CheckList>;

const AttemptState = OneOf('none', 'attempting', 'applied', 'blocked', 'unknown');
export type AttemptState = Static<typeof AttemptState>;

const CommitAttempt = Exact({ state: AttemptState, beforeHead: Oid, tree: Oid, head: Nullable(Oid) });
export type CommitAttempt = Static<typeof CommitAttempt>;

const ThreadWrite = Exact({
  generation: Count,
  threadId: Id,
  step: OneOf('reply', 'resolve'),
  body: Nullable(Type.String()),
  replyId: Nullable(Id),
  state: AttemptState,
  beforeFingerprint: Digest,
  afterFingerprint: Nullable(Digest),
  inDraft: Type.Optional(Type.Literal(true, { description: 'The reply went into a pending review.' })),
  setAside: Type.Optional(
    Type.Literal(true, { description: 'The outcome stays unknown, and a person has dealt with the thread.' }),
  ),
});
export type ThreadWrite = Static<typeof ThreadWrite>;

export const Attempts = Exact({
  commit: Nullable(CommitAttempt),
  push: Exact({ state: AttemptState, head: Nullable(Oid) }),
  resolutions: Type.Array(ThreadWrite),
  finalize: Exact({ state: AttemptState, checks: CheckList }),
});
export type Attempts = Static<typeof Attempts>;

export const PendingScope = Exact({ head: Oid, exactOutsidePaths: Type.Array(Type.String()) });
export const Validation = Exact({ head: Oid, checks: CheckList });
export const ItemNames = Type.Array(Exact({ id: Id, kind: ItemKind }));

const SweepRecord = Exact(
  {
    version: Type.Unsafe<1 | 2 | 3>({ type: 'integer', enum: [1, 2, 3] }),
    workflow: OneOf('fm-pr-sweep', 'pi-pr-comment-sweep'),
    worktree: Exact({ id: Digest, root: Type.String() }),
    epoch: Count,
    runId: Type.String(),
    phase: SweepPhase,
    authority: PullRequestLink,
    original: Exact({ head: Oid, lease: Oid }),
    feedback: Exact({
      generation: Count,
      fingerprint: Digest,
      contentFingerprint: Digest,
      snapshot: Feedback,
    }),
    ledger: Nullable(Type.Array(ItemDecision)),
    ownedPaths: Type.Array(Type.String()),
    pendingScope: Nullable(PendingScope),
    validation: Nullable(Validation),
    publicationHead: Nullable(Oid),
    movedTo: Type.Optional(
      Type.String({ description: 'Where others took the branch after the publication.' }),
    ),
    unsettledAtStart: Type.Optional(Digest),
    projection: Nullable(
      Exact({
        generation: Count,
        contentFingerprint: Digest,
        items: ItemNames,
        threads: Type.Array(Exact({ id: Id, isResolved: Type.Boolean() })),
      }),
    ),
    attempts: Attempts,
  },
  'An open sweep: its frozen feedback, its plan, and each commit, push and GitHub write that it has tried.',
);
export type SweepRecord = Static<typeof SweepRecord>;
export const sweepRecordSchema = defineSchema('pr-sweep-record', SweepRecord);

const RouteTicket = Exact({
  token: Type.String(),
  action: OneOf('start', 'resume'),
  pullRequestUrl: Type.String(),
  authority: Digest,
});
export type RouteTicket = Static<typeof RouteTicket>;

const CheckRun = Exact({
  head: Oid,
  checks: CheckList,
  outcome: OneOf('passed', 'failed', 'unknown'),
  inherited: Type.Optional(Type.Literal(true, { description: 'An unknown run of an earlier invocation.' })),
});
export type CheckRun = Static<typeof CheckRun>;

const Invocation = Exact(
  {
    version: Type.Literal(1),
    id: Type.String(),
    pullRequestId: Id,
    limits: Exact({
      maxPublicationCycles: Count,
      maxRepairAttempts: Count,
      checkTimeoutMinutes: Type.Number({ exclusiveMinimum: 0 }),
    }),
    safeRepeat: Type.Boolean(),
    ticket: Nullable(RouteTicket),
    openingHead: Oid,
    publishedHeads: Type.Array(Oid),
    frozenChecks: Nullable(CheckList),
    executed: Type.Array(CheckRun),
    completed: Type.Array(
      Exact({ route: Type.Literal('sweep'), entryHead: Oid, unsettled: Type.Optional(Digest) }),
    ),
    blocked: Type.Optional(Type.Array(Digest, { description: 'The items that were left to a person.' })),
  },
  'One go-ahead to work on a pull request, with its limits and what it has spent. It can span several sweeps.',
);
export type Invocation = Static<typeof Invocation>;
export const invocationSchema = defineSchema('pr-sweep-invocation', Invocation);

const Settled = Exact(
  {
    version: Type.Literal(1),
    items: Type.Array(Digest),
    imports: Type.Array(Digest),
    importing: Nullable(Digest),
  },
  'Digests of the feedback that finished sweeps have dealt with, and of the records that were imported.',
);
export type Settled = Static<typeof Settled>;
export const settledSchema = defineSchema('pr-sweep-settled', Settled);

const Announced = Exact(
  { version: Type.Literal(1), stops: Type.Array(Digest) },
  "Digests of the latest stops for which a task's supervisor was woken.",
);
export type Announced = Static<typeof Announced>;
export const announcedSchema = defineSchema('pr-sweep-announced', Announced);
