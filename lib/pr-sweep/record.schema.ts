import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import { Digest, Id, Kind, Oid, PULL_REQUEST_FIELDS, Snapshot } from './feedback.schema.ts';

export const Phase = OneOf(
  'triage',
  'recorded',
  'published',
  'refresh-pending',
  'refreshed',
  'resolving',
  'resolved',
);
export type Phase = Static<typeof Phase>;

const Authority = Exact({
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
export type Authority = Static<typeof Authority>;

export const Disposition = OneOf('addressed', 'non-actionable', 'blocked');
export const Decision = Exact({
  id: Id,
  kind: Kind,
  disposition: Disposition,
  note: Type.String(),
  commit: Type.Optional(Oid),
});
export type Decision = Static<typeof Decision>;

export const Checks = Type.Array(Exact({ command: Type.String(), args: Type.Array(Type.String()) }));
export type Checks = Static<typeof Checks>;

const AttemptState = OneOf('none', 'attempting', 'applied', 'blocked', 'unknown');
export type AttemptState = Static<typeof AttemptState>;

const CommitAttempt = Exact({ state: AttemptState, beforeHead: Oid, tree: Oid, head: Nullable(Oid) });
export type CommitAttempt = Static<typeof CommitAttempt>;

const Resolution = Exact({
  generation: Count,
  threadId: Id,
  step: OneOf('reply', 'resolve'),
  body: Nullable(Type.String()),
  replyId: Nullable(Id),
  state: AttemptState,
  beforeFingerprint: Digest,
  afterFingerprint: Nullable(Digest),
  setAside: Type.Optional(
    Type.Literal(true, { description: 'The outcome stays unknown, and a person has dealt with the thread.' }),
  ),
});
export type Resolution = Static<typeof Resolution>;

export const Attempts = Exact({
  commit: Nullable(CommitAttempt),
  push: Exact({ state: AttemptState, head: Nullable(Oid) }),
  resolutions: Type.Array(Resolution),
  finalize: Exact({ state: AttemptState, checks: Checks }),
});
export type Attempts = Static<typeof Attempts>;

export const PendingScope = Exact({ head: Oid, exactOutsidePaths: Type.Array(Type.String()) });
export const Validation = Exact({ head: Oid, checks: Checks });
export const ItemNames = Type.Array(Exact({ id: Id, kind: Kind }));

const SweepRecord = Exact(
  {
    version: Type.Unsafe<1 | 2 | 3>({ type: 'integer', enum: [1, 2, 3] }),
    workflow: OneOf('fm-pr-sweep', 'pi-pr-comment-sweep'),
    worktree: Exact({ id: Digest, root: Type.String() }),
    epoch: Count,
    runId: Type.String(),
    phase: Phase,
    authority: Authority,
    original: Exact({ head: Oid, lease: Oid }),
    feedback: Exact({
      generation: Count,
      fingerprint: Digest,
      contentFingerprint: Digest,
      snapshot: Snapshot,
    }),
    ledger: Nullable(Type.Array(Decision)),
    ownedPaths: Type.Array(Type.String()),
    pendingScope: Nullable(PendingScope),
    validation: Nullable(Validation),
    publicationHead: Nullable(Oid),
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
