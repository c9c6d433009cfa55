import { CheckShape, Count, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import { PhaseShape } from '../relaunch/transaction.schema.ts';
import { DispositionShape, IncidentShape, OutcomeShape } from './records.schema.ts';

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
    reason: Type.String({ description: 'A stable code. docs/recovery.md lists them.' }),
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
