import {
  Count,
  DriverShape,
  defineSchema,
  Exact,
  Nullable,
  OneOf,
  type Static,
  Type,
} from '../custody/schema-source.ts';

export const Commit = Type.String({ pattern: '^([0-9a-f]{40}|[0-9a-f]{64})$' });
export const RunId = Type.String({ pattern: '^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$' });
const Text = Type.String();
const Texts = Type.Array(Text);
const Flag = Type.Boolean();

const RunStatus = OneOf('active', 'stopped', 'waiting', 'ready', 'rebased', 'already_in_base', 'superseded');
export type RunStatus = Static<typeof RunStatus>;

const OutageCause = OneOf('exit_75', 'no_space', 'lock_timeout', 'network', 'unrecorded');
export type OutageCause = Static<typeof OutageCause>;

const ResourceBlock = Exact({ cause: OutageCause, detail: Text, at: Text });

const CheckName = OneOf('review', 'e2e', 'gate');
export type CheckName = Static<typeof CheckName>;

const Conflict = Exact({
  paths: Texts,
  command: Type.String({ description: 'The Git command that meets the same conflict in the worktree.' }),
});
export type Conflict = Static<typeof Conflict>;

const Stop = Exact({
  kind: OneOf(
    'exhausted',
    'conflict',
    'divergence',
    'removed',
    'reverted',
    'publication',
    'closing_integrated_pr',
    'verification',
    'unknown',
  ),
  head: Commit,
  tip: Nullable(Commit),
  attempts: Count,
  detail: Text,
  at: Text,
  seq: Count,
  unverified_sync: Flag,
  check: Nullable(Exact({ name: CheckName, commands: Texts }, 'What a verification stop is about.')),
  rejection: Nullable(Type.String({ description: 'Why the last approval was invalidated.' })),
  conflict: Type.Optional(Conflict),
});
export type Stop = Static<typeof Stop>;

const Boundary = Exact({ pass: Count, head: Commit, at: Text, seq: Count, consumed: Flag });

const Episode = Exact({
  id: Count,
  reason: Text,
  used: Count,
  limit: Count,
  synced_head: Nullable(Commit),
  last_sync_head: Nullable(Commit),
  boundary: Nullable(Boundary),
  prior_boundaries: Type.Array(Boundary),
});
export type Episode = Static<typeof Episode>;

const PickedCommit = Exact({ id: Commit, author: Text, date: Text, subject: Text });
export type PickedCommit = Static<typeof PickedCommit>;

const Pause = Exact(
  { commit: Commit, parent: Commit, paths: Texts, stamps: Texts, others: Text, resolved: Flag },
  'A conflict as Git left it, against which the work of a fixer is judged.',
);
export type Pause = Static<typeof Pause>;

const Operation = Exact({
  id: Count,
  episode: Count,
  head: Commit,
  tip: Commit,
  picks: Type.Array(PickedCommit),
  remote_head: Nullable(Commit),
  scratch: Text,
  adopted: Type.Boolean({
    description: 'The scratch came with an import, and has the real branch checked out.',
  }),
  by_merge: Type.Optional(Type.Boolean({ description: 'The base is merged in, and nothing is replayed.' })),
  left_out: Type.Optional(
    Type.Array(PickedCommit, { description: 'Commits of `head` that the base has taken, or has withdrawn.' }),
  ),
  resolved: Type.Optional(
    Exact({ head: Commit, next: Commit }, 'How far a failed rebase came, and the pick at which it stopped.'),
  ),
  pause: Nullable(Pause),
  validated_head: Nullable(Commit),
  moving: Type.Boolean({ description: "The worktree's files may be part of the way to validated_head." }),
  kept_patches: Flag,
  finished: Flag,
  failed: Flag,
});
export type Operation = Static<typeof Operation>;

const Approval = Exact({
  run: Text,
  task: Nullable(Text),
  stop: Stop,
  scope: Nullable(Exact({ tip: Nullable(Commit), instruction: Nullable(Text), episode: Nullable(Count) })),
  generation: Nullable(Count),
  interval: Type.Boolean({ description: 'It is worth a whole episode. Otherwise it is worth one rebase.' }),
  at: Text,
  consumed: Flag,
  invalidated: Nullable(Text),
});
export type Approval = Static<typeof Approval>;

export const Renewal = Exact({
  task: Nullable(Text),
  run: Text,
  generation: Count,
  instruction: Text,
  episode: Count,
  boundary_pass: Count,
  head: Commit,
  tip: Commit,
});

const verdict = {
  head: Commit,
  commands: Texts,
  outcomes: Type.Array(Exact({ command: Text, code: Nullable(Type.Integer()), log: Nullable(Text) })),
};
const CheckVerdict = Exact(
  verdict,
  'The commands run in order, up to the first red one. A timeout has no code.',
);
export type CheckVerdict = Static<typeof CheckVerdict>;

const ReviewVerdict = Exact({
  head: Commit,
  clean: Flag,
  command: Nullable(Text),
  log: Nullable(Text),
  seq: Count,
});
export type ReviewVerdict = Static<typeof ReviewVerdict>;

const round = { finished: Flag, error: Nullable(Text), outage: Nullable(OutageCause) };
const Fix = Exact({ head: Nullable(Commit), ...round });
export type Round = Omit<Static<typeof Fix>, 'head'>;
const RebaseFix = Exact({ operation: Nullable(Count), stop: Nullable(Commit), paths: Texts, ...round });

const RepairGrant = Exact({
  request: Text,
  kind: OneOf('gate', 'review', 'base-conflict'),
  rounds: Type.Integer({ minimum: 1, maximum: 3 }),
  head: Commit,
  pass: Count,
  reason: Text,
  at: Text,
  seq: Count,
});
export type RepairGrant = Static<typeof RepairGrant>;

const RunMessage = Exact({ id: Text, to: OneOf('supervisor', 'worker'), text: Text });
export type RunMessage = Static<typeof RunMessage>;

const Home = Exact({
  directory: Text,
  state: Text,
  data: Text,
  config: Text,
  projects: Text,
  checkout: Nullable(Text),
});

const Run = Exact(
  {
    version: Type.Literal(1),
    id: RunId,
    ordinal: Count,
    seq: Type.Integer({ minimum: 0, description: 'Raised by every save. It orders events; clocks do not.' }),
    status: RunStatus,
    task: Nullable(Text),
    home: Nullable(Home),
    worktree: Text,
    branch: Text,
    head: Commit,
    remote: Text,
    base: Text,
    destination: Type.Optional(Type.String({ description: 'Where `git push` sends the branch.' })),
    seen: Type.Optional(
      Type.Array(Commit, { description: 'The tips that the branch was seen to have there.' }),
    ),
    basis: Type.Optional(Type.String({ description: 'A digest of all that the ending of a run rests on.' })),
    pr: Nullable(Text),
    instruction_file: Nullable(Text),
    limits: Exact({ conflict: Count, review: Count, gate: Count }),
    released_to: Nullable(Text),
    driver: Nullable(DriverShape),
    passes: Type.Array(
      Exact({ index: Count, started_at: Text, end: Nullable(OneOf('recorded', 'unrecorded')) }),
    ),
    base_sync: Exact({ tip: Nullable(Commit), behind: Count, attempts: Count }),
    resource_block: Nullable(ResourceBlock),
    resumptions: Type.Array(
      Exact({ generation: Count, task: Nullable(Text), instruction: Text, seq: Count }),
    ),
    gate: Nullable(CheckVerdict),
    e2e: Nullable(CheckVerdict),
    verification_history: Type.Array(Exact({ check: CheckName, ...verdict })),
    reviews: Type.Array(ReviewVerdict),
    gate_fixes: Type.Array(Fix),
    review_fixes: Type.Array(Fix),
    rebase_fixes: Type.Array(RebaseFix),
    set_aside: Type.Optional(
      Type.Array(Text, {
        description: 'Directories of files that a fixer left, and that were not committed.',
      }),
    ),
    repair_grants: Type.Array(RepairGrant),
    push: Nullable(Exact({ head: Commit, lease: Nullable(Commit), done: Flag })),
    outbox: Type.Array(RunMessage),
    imported: Nullable(Exact({ source: Text, at: Text })),
    base_sync_recovery: Exact({
      episodes: Type.Array(Episode, { minItems: 1 }),
      operations: Type.Array(Operation),
      stop: Nullable(Stop),
      stops: Type.Array(Stop),
      renewals: Type.Array(Renewal),
      authorizations: Type.Array(Approval),
    }),
  },
  'One job of bringing one branch onto its base and verifying it.',
);
export type Run = Static<typeof Run>;
export const runSchema = defineSchema('base-sync-run', Run);

export const SyncSummary = Exact({
  run: Nullable(Type.String()),
  status: Type.Union([RunStatus, Type.Literal('damaged')]),
  episode: Nullable(Count),
  used: Nullable(Count),
  limit: Nullable(Count),
  lifetime: Nullable(Count),
  next_action: Type.String(),
});
/** The counts are null only when the record is damaged. */
export type SyncSummary = Static<typeof SyncSummary>;

const SyncReport = Exact(
  {
    run: Type.String(),
    status: RunStatus,
    summary: Type.String({ description: 'One sentence for a person.' }),
    verified: Type.Boolean({ description: 'The run is `ready`: every check passed on `head`.' }),
    pushed: Type.Boolean({ description: 'This run has put `head` on the remote, or found it there.' }),
    conflict: Nullable(Conflict),
    failed_check: Nullable(Exact({ name: CheckName, command: Text, log: Nullable(Text) })),
    head: Commit,
    tip: Nullable(Commit),
    stop: Nullable(Stop),
    resource_block: Nullable(ResourceBlock),
    episode: Count,
    used: Count,
    limit: Count,
    lifetime: Count,
    pass: Count,
    approval: Nullable(Approval),
    next_action: Type.String(),
    receipt: Type.Optional(RepairGrant),
    history: Type.Optional(
      Exact({
        episodes: Type.Array(Episode),
        operations: Type.Array(Operation),
        stops: Type.Array(Stop),
        approvals: Type.Array(Approval),
        grants: Type.Array(RepairGrant),
      }),
    ),
    error: Type.Optional(Exact({ code: Type.String(), message: Type.String() })),
  },
  'What fm-base-sync prints with --json. `status` adds the history, and `grant-repair` the receipt.',
);
export type SyncReport = Static<typeof SyncReport>;
export const syncReportSchema = defineSchema('base-sync-report', SyncReport);
