import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import { Id, Item, Oid } from './feedback.schema.ts';
import { Attempts, Decision, ItemNames, PendingScope, Phase, Validation } from './record.schema.ts';

const Budget = Exact({ used: Count, limit: Count });
const Text = Nullable(Type.String());

const Report = Exact(
  {
    message: Type.String({ description: 'What the command did. Empty if it failed.' }),
    phase: Nullable(Phase),
    guard: Text,
    pullRequestUrl: Text,
    originalHead: Nullable(Oid),
    publicationHead: Nullable(Oid),
    feedback: ItemNames,
    plan: Nullable(Exact({ ledger: Type.Array(Decision), ownedPaths: Type.Array(Type.String()) })),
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
export type Report = Static<typeof Report>;
export const reportSchema = defineSchema('pr-sweep-report', Report);
