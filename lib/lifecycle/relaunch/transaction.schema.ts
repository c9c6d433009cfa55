import {
  CheckShape,
  Count,
  defineSchema,
  Exact,
  IdentityShape,
  InstantShape,
  Nullable,
  OneOf,
  type Static,
  Type,
} from '../../custody/schema-source.ts';
import { ConversationShape, OtherShape, ProfileShape } from '../../worker/record.schema.ts';

export const PhaseShape = OneOf(
  'reserved',
  'quiesced',
  'stopping',
  'stopped',
  'published',
  'launched',
  'bound',
);
export type Phase = Static<typeof PhaseShape>;

export const KindShape = OneOf(
  'wedged',
  'crashed',
  'rebooted',
  'asking',
  'provider',
  'context-full',
  'frozen',
  'hung',
  'quiet',
  'untidy',
);

const Justification = Exact(
  {
    attempt: Type.String(),
    incident: Type.String(),
    kind: Type.Optional(KindShape),
    snapshot: Type.String(),
    record: Nullable(Type.String()),
    recordWrittenMs: Type.Number(),
    turnMark: Type.String(),
    screen: Type.Optional(Type.String({ description: 'A digest of what stood above the input box.' })),
    gateInputs: Type.String(),
    leaseId: Nullable(Type.String()),
    homeHolder: Nullable(IdentityShape),
    criteria: Type.Array(Type.String()),
  },
  'What an automatic relaunch was decided on. It is all checked again while the worker is frozen.',
);
export type Justification = Static<typeof Justification>;

const Preserved = Exact(
  {
    fingerprint: Exact({
      branch: Nullable(Type.String()),
      head: Nullable(Type.String()),
      tree: Nullable(Type.String()),
      staged: Count,
      modified: Count,
      untracked: Count,
      content: Type.String(),
      digest: Type.String(),
      largeFiles: Type.Optional(OneOf('gmac', 'sha256', 'unread')),
    }),
    pending: Type.Array(Exact({ name: Type.String(), digest: Type.String() })),
    expectedFile: Nullable(
      Type.String({ description: "A digest of the file that the instruction's `expect` names." }),
    ),
    statusSize: Count,
    operation: Nullable(Type.String()),
    lockFiles: Type.Array(Type.String()),
    bindings: Type.Array(Exact({ key: Type.String(), standing: OneOf('current', 'revalidate') })),
  },
  'The work as the old worker left it.',
);
export type Preserved = Static<typeof Preserved>;

const Transaction = Exact(
  {
    version: Type.Literal(1),
    tx: Type.String(),
    phase: PhaseShape,
    ending: Nullable(
      Exact(
        { outcome: OneOf('cancelled', 'failed'), code: Type.String(), reason: Type.String() },
        'Why it stopped short of `bound`.',
      ),
    ),
    startedAt: Type.String(),
    grounds: Nullable(Justification),
    note: Type.String(),
    from: Exact({
      generation: Type.String(),
      harness: Type.String(),
      model: Type.String(),
      effort: Type.String(),
      conversation: Type.Optional(ConversationShape),
    }),
    to: Exact({ id: Type.String(), busy: Nullable(Type.String()), profile: ProfileShape }),
    abandoned: Type.Optional(
      Type.String({ description: 'A successor that failed to resume, and is to make way for a fresh one.' }),
    ),
    family: Exact({
      agent: Nullable(IdentityShape),
      members: Type.Array(IdentityShape),
      spared: Type.Array(IdentityShape),
      isMarked: Type.Optional(Type.Boolean()),
      others: Type.Optional(Type.Array(OtherShape)),
    }),
    frozen: Type.Array(IdentityShape, {
      description: 'Stored before they are stopped, so that any later pass can thaw them.',
    }),
    signalled: Type.Boolean({ description: 'The stop may have begun, so the attempt cannot be given back.' }),
    checks: Type.Array(CheckShape),
    preserved: Nullable(Preserved),
    call: Type.Optional(
      Exact(
        {
          leader: Nullable(IdentityShape),
          record: Type.String({ description: "The task's record just before it, each byte as a character." }),
        },
        "The host's own relaunch, stored before that starts.",
      ),
    ),
    boundAt: Nullable(InstantShape),
    dialog: Nullable(Type.String()),
  },
  'The journal of one relaunch, manual or automatic.',
);
export type Transaction = Static<typeof Transaction>;
export const transactionSchema = defineSchema('transaction', Transaction);

const FailedStarts = Exact(
  {
    version: Type.Literal(1),
    failures: Type.Array(
      Exact({ task: Type.String(), tx: Type.String(), reason: Type.String(), at: InstantShape }),
    ),
  },
  'The automatic relaunches in a home whose successors failed to start, since the last one that did.',
);
export type FailedStarts = Static<typeof FailedStarts>;
export const failedStartsSchema = defineSchema('failed-starts', FailedStarts);
