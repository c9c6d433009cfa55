import { SyncSummary } from '../../base-sync/run.schema.ts';
import { defineSchema, Exact, Nullable, type Static, Type } from '../../custody/schema-source.ts';
import { SweepSummary } from '../../pr-sweep/report.schema.ts';
import { SummaryShape } from '../../recovery/records.schema.ts';

const TaskStatus = Exact(
  {
    ...SummaryShape.properties,
    base_sync: Type.Optional(Nullable(SyncSummary)),
    pr_sweep: Type.Optional(Nullable(SweepSummary)),
  },
  "What fm-control status and fm-control recover print. Only status has base_sync, the worktree's latest run, and pr_sweep.",
);
export type TaskStatus = Static<typeof TaskStatus>;
export const taskStatusSchema = defineSchema('task-status', TaskStatus);
