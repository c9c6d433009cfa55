import { Count, defineSchema, Exact, Nullable, type Static, Type } from '../custody/schema-source.ts';
import { Approval, Commit, Episode, Grant, Operation, ResourceBlock, Status, Stop } from './run.schema.ts';

export const SyncSummary = Exact({
  run: Nullable(Type.String()),
  status: Type.Union([Status, Type.Literal('damaged')]),
  episode: Nullable(Count),
  used: Nullable(Count),
  limit: Nullable(Count),
  lifetime: Nullable(Count),
  next_action: Type.String(),
});
/** The counts are null only when the record is damaged. */
export type SyncSummary = Static<typeof SyncSummary>;

const Report = Exact(
  {
    run: Type.String(),
    status: Status,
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
    receipt: Type.Optional(Grant),
    history: Type.Optional(
      Exact({
        episodes: Type.Array(Episode),
        operations: Type.Array(Operation),
        stops: Type.Array(Stop),
        approvals: Type.Array(Approval),
        grants: Type.Array(Grant),
      }),
    ),
    error: Type.Optional(Exact({ code: Type.String(), message: Type.String() })),
  },
  'What fm-base-sync prints with --json. `status` adds the history, and `grant-repair` the receipt.',
);
export type Report = Static<typeof Report>;
export const reportSchema = defineSchema('base-sync-report', Report);
