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
import { DISPOSITIONS, type Disposition } from '../system/reasons.ts';

const DispositionShape = OneOf(...(Object.keys(DISPOSITIONS) as Disposition[]));

export const OutcomeShape = OneOf('open', 'released', 'cancelled', 'failed', 'recovered', 'settled');
export type Outcome = Static<typeof OutcomeShape>;

const IncidentShape = Exact({
  id: Type.String(),
  kind: Type.Optional(KindShape),
  generation: Type.String(),
  record: Type.String(),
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
  'One generation of one task leaving one instruction unhandled.',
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
});
export type Attempt = Static<typeof Attempt>;

const Ledger = Exact(
  { version: Type.Literal(1), attempts: Type.Array(Attempt) },
  "Every automatic relaunch of a task's life. All but the released ones count against its budget.",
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
    told: Type.Array(Type.String(), {
      description: 'What the supervisor has been woken for, about this instruction.',
    }),
    applied: Type.Boolean({ description: 'The ledger and the supervisor have caught up with this.' }),
  },
  "The latest conclusion about a task's latest incident.",
);
export type Standing = Static<typeof Standing>;
export const standingSchema = defineSchema('standing', Standing);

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
