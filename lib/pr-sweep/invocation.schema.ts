import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import { Digest, Id, Oid } from './feedback.schema.ts';
import { Checks } from './record.schema.ts';

const Ticket = Exact({
  token: Type.String(),
  action: OneOf('start', 'resume'),
  pullRequestUrl: Type.String(),
  authority: Digest,
});
export type Ticket = Static<typeof Ticket>;

const CheckRun = Exact({
  head: Oid,
  checks: Checks,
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
    ticket: Nullable(Ticket),
    openingHead: Oid,
    publishedHeads: Type.Array(Oid),
    frozenChecks: Nullable(Checks),
    executed: Type.Array(CheckRun),
    completed: Type.Array(Exact({ route: Type.Literal('sweep'), entryHead: Oid })),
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
