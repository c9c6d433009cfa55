// What the sweep takes from its caller, and what it prints.
import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import {
  Attempts,
  Id,
  Item,
  ItemDecision,
  ItemDisposition,
  ItemKind,
  ItemNames,
  Oid,
  PendingScope,
  SweepPhase,
  Validation,
} from './record.schema.ts';

const SweepPlan = Exact(
  {
    ledger: Type.Array(
      Exact({
        id: Type.String(),
        kind: Type.Optional(ItemKind),
        disposition: ItemDisposition,
        note: Type.Optional(
          Type.String({ description: 'One line. It is the reply to a non-actionable thread.' }),
        ),
        commit: Type.Optional(
          Type.String({ pattern: '^[0-9a-fA-F]{7,64}$', description: 'An earlier commit that has the fix.' }),
        ),
      }),
    ),
    ownedPaths: Type.Optional(
      Type.Array(Type.String(), { description: 'The files that the fixes may change.' }),
    ),
  },
  'What `fm-pr-sweep record` takes: a decision for each unsettled thread, review and comment.',
);
export type SweepPlan = Static<typeof SweepPlan>;
export const planSchema = defineSchema('pr-sweep-plan', SweepPlan);

const Budget = Exact({ used: Count, limit: Count });
const Text = Nullable(Type.String());

const SweepReport = Exact(
  {
    message: Type.String({ description: 'What the command did. Empty if it failed.' }),
    phase: Nullable(SweepPhase),
    guard: Text,
    pullRequestUrl: Text,
    originalHead: Nullable(Oid),
    publicationHead: Nullable(Oid),
    feedback: ItemNames,
    plan: Nullable(Exact({ ledger: Type.Array(ItemDecision), ownedPaths: Type.Array(Type.String()) })),
    pendingScope: Nullable(PendingScope),
    validation: Nullable(Validation),
    attempts: Nullable(Attempts),
    budgets: Nullable(Exact({ publications: Budget, repairs: Budget })),
    next: Text,
    nextWhen: Text,
    route: Type.Optional(
      Exact({
        action: OneOf('start', 'resume', 'idle'),
        ticket: Text,
        readiness: Exact({
          draft: Type.Boolean(),
          mergeable: Type.String(),
          reviewDecision: Text,
          unsettled: Nullable(Count),
        }),
      }),
    ),
    items: Type.Optional(Type.Array(Item)),
    settled: Type.Optional(
      Type.Array(Id, { description: 'The shown items that an earlier sweep dealt with.' }),
    ),
    blocked: Type.Optional(Type.Array(Id, { description: 'The shown items that one left to a person.' })),
    undecided: Type.Optional(
      Type.Array(Id, { description: 'The shown items that a plan needs an entry for.' }),
    ),
    scopeReview: Type.Optional(Exact({ commits: Type.Array(Type.String()), diff: Type.String() })),
    error: Type.Optional(
      Exact({
        code: Type.String(),
        message: Type.String(),
        path: Text,
        output: Type.Optional(Type.String()),
      }),
    ),
  },
  'What each fm-pr-sweep command prints with --json. `nextWhen` is what must be true before `next` is run.',
);
export type SweepReport = Static<typeof SweepReport>;
export const sweepReportSchema = defineSchema('pr-sweep-report', SweepReport);

export const SweepSummary = Exact(
  {
    phase: Type.Union([SweepPhase, Type.Literal('damaged')]),
    pull_request: Nullable(Type.String()),
    resume: Type.String({ description: 'The command that takes the sweep up again.' }),
  },
  "The worktree's open sweep of pull request feedback.",
);
export type SweepSummary = Static<typeof SweepSummary>;
