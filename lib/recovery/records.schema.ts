import { SyncSummary } from '../base-sync/run.schema.ts';
import {
  CheckShape,
  Count,
  defineSchema,
  Exact,
  InstantShape,
  Nullable,
  OneOf,
  type Static,
  Type,
} from '../custody/schema-source.ts';
import { KindShape, PhaseShape } from '../lifecycle/relaunch/transaction.schema.ts';
import { SweepSummary } from '../pr-sweep/report.schema.ts';
import { DISPOSITIONS, type Disposition } from '../system/reasons.ts';
import { FollowSummary } from '../task/following.schema.ts';

const DispositionShape = OneOf(...(Object.keys(DISPOSITIONS) as Disposition[]));

export const OutcomeShape = OneOf('open', 'released', 'cancelled', 'failed', 'recovered', 'settled');
export type Outcome = Static<typeof OutcomeShape>;

const IncidentShape = Exact({
  id: Type.String(),
  kind: Type.Optional(KindShape),
  generation: Type.String(),
  record: Nullable(Type.String({ description: 'The oldest instruction that waited.' })),
});
export type KindName = Static<typeof KindShape>;
export type Incident = Static<typeof IncidentShape>;

const IncidentRecord = Exact(
  {
    version: Type.Literal(1),
    ...IncidentShape.properties,
    task: Type.String(),
    openedAt: Type.String(),
    trigger: Type.String(),
  },
  'One thing that went wrong with one generation of one task.',
);
export type IncidentRecord = Static<typeof IncidentRecord>;
export const incidentSchema = defineSchema('incident', IncidentRecord);

const Snapshot = Exact(
  { version: Type.Literal(1), id: Type.String(), incident: Type.String(), checks: Type.Array(CheckShape) },
  'One observation of an incident: every check and its answer.',
);
export type Snapshot = Static<typeof Snapshot>;
export const snapshotSchema = defineSchema('snapshot', Snapshot);

const Attempt = Exact({
  id: Type.String(),
  tx: Type.String(),
  incident: IncidentShape,
  snapshot: Type.String(),
  to_generation: Type.String(),
  outcome: OutcomeShape,
  detail: Type.String(),
  isFree: Type.Optional(Type.Boolean({ description: "Its cause was not the worker's." })),
});
export type Attempt = Static<typeof Attempt>;

const Ledger = Exact(
  { version: Type.Literal(1), attempts: Type.Array(Attempt) },
  "Every automatic relaunch of a task's life. All but the released and the free ones count against its budget.",
);
export type Ledger = Static<typeof Ledger>;
export const ledgerSchema = defineSchema('ledger', Ledger);

const Standing = Exact(
  {
    version: Type.Literal(1),
    incident: IncidentShape,
    disposition: DispositionShape,
    reason: Type.String(),
    detail: Type.String(),
    since: InstantShape,
    generation: Type.String({ description: "The task's generation when this was concluded." }),
    turnMark: Type.String(),
    snapshot: Nullable(Type.String()),
    attempt: Nullable(Exact({ id: Type.String(), outcome: OutcomeShape })),
    hasFailed: Type.Optional(Type.Boolean({ description: 'An attempt has failed in that generation.' })),
    told: Type.Array(Type.String(), {
      description: 'What the supervisor has been woken for, about this instruction.',
    }),
    applied: Type.Boolean({ description: 'The ledger and the supervisor have caught up with this.' }),
  },
  "The latest conclusion about a task's latest incident.",
);
export type Standing = Static<typeof Standing>;
export const standingSchema = defineSchema('standing', Standing);

const Tried = Exact(
  {
    version: Type.Literal(1),
    sent: Type.Integer({ description: 'The newest instruction. A later one starts every count again.' }),
    work: Type.String({ description: 'A digest of the worktree. A change is progress.' }),
    reviewed: Type.String({ description: 'The situation in which that was last looked at.' }),
    untidy: Nullable(Type.String({ description: 'What was then wrong with work that was said to be done.' })),
    counts: Type.Record(Type.String(), Count, { description: 'Remedies since the last progress, by kind.' }),
    boots: Type.Array(Type.String(), { description: 'Those that have ended it since the last progress.' }),
    nudges: Count,
    outageSince: Nullable(
      Exact({
        ...InstantShape.properties,
        endedMs: Type.Number({ description: 'Of its first failed turn.' }),
      }),
    ),
    last: Nullable(
      Exact({
        generation: Type.String(),
        kind: KindShape,
        step: OneOf('prompt', 'interrupt'),
        atMs: Type.Number(),
        mark: Type.String(),
        screen: Nullable(
          Type.String({ description: 'Noted once the keys have gone out and brought no event.' }),
        ),
      }),
    ),
    obstacle: Nullable(Exact({ situation: Type.String(), code: Type.String(), reason: Type.String() })),
  },
  'The remedies that cost no attempt, as far as they have been tried on a task.',
);
export type Tried = Static<typeof Tried>;
export const triedSchema = defineSchema('tried', Tried);

const Spell = Exact(
  {
    version: Type.Literal(1),
    situation: Type.String(),
    since: InstantShape,
    effort: Nullable(
      Exact({ cpuMs: Type.Number(), bytes: Type.Number() }, "What the worker's tools had done by then."),
    ),
    isSettled: Type.Boolean({ description: 'A person ended the worker: no shutdown followed.' }),
  },
  'Since when a watcher has seen a worker stay as it is.',
);
export type Spell = Static<typeof Spell>;
export const spellSchema = defineSchema('spell', Spell);

const Talk = Exact(
  {
    version: Type.Literal(1),
    atMs: Type.Number(),
    statusOffset: Type.Integer({
      description: 'The status lines that start before this were there by then.',
    }),
  },
  "When a person last wrote in a worker's own pane, which answers what it had asked.",
);
export type Talk = Static<typeof Talk>;
export const talkSchema = defineSchema('talk', Talk);

const Look = Exact(
  { version: Type.Literal(1), signs: Type.String(), at: InstantShape },
  'When a watcher last started a recovery pass, and what it had seen.',
);
export type Look = Static<typeof Look>;
export const lookSchema = defineSchema('look', Look);

export const SummaryShape = Exact(
  {
    task: Type.String(),
    generation: Type.String(),
    agent: OneOf('alive', 'dead', 'missing', 'unknown'),
    agent_detail: Type.String(),
    turn: OneOf('busy', 'idle', 'unknown'),
    pending: Type.Array(Type.String()),
    incident: Nullable(IncidentShape),
    disposition: DispositionShape,
    reason: Type.String({ description: 'A stable code. docs/reasons.md lists them.' }),
    detail: Type.String(),
    next_action: Type.String(),
    budget: Exact({ used: Count, limit: Count }),
    attempts: Type.Array(
      Exact({
        id: Type.String(),
        tx: Type.String(),
        snapshot: Type.String(),
        from_generation: Type.String(),
        to_generation: Type.String(),
        phase: Nullable(PhaseShape),
        outcome: OutcomeShape,
      }),
    ),
    evidence: Nullable(Type.String()),
    checks: Type.Optional(Type.Array(CheckShape, { description: 'Only with --dry-run.' })),
  },
  "A task's worker, and where its recovery stands.",
);
export type Summary = Static<typeof SummaryShape>;

export const TaskFactsShape = Exact({
  worker: SummaryShape,
  base_sync: Nullable(SyncSummary),
  pr_sweep: Nullable(SweepSummary),
  following: Type.Optional(FollowSummary),
});
export type TaskFacts = Static<typeof TaskFactsShape>;

export const VerdictShape = Exact({
  state: OneOf('needs-you', 'unknown', 'recovering', 'waiting', 'done', 'stopped', 'ok'),
  why: Type.String(),
  next_action: Nullable(Type.String()),
  until: Type.Optional(Type.String({ description: 'When the next automatic step is due.' })),
});
export type TaskVerdict = Static<typeof VerdictShape>;
