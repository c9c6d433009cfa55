import { SyncSummary } from '../base-sync/run.schema.ts';
import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import { SweepSummary } from '../pr-sweep/report.schema.ts';
import { SummaryShape } from '../recovery/records.schema.ts';
import { TimelineEventShape } from '../task/task.schema.ts';

const Verdict = Exact({
  state: OneOf('needs-you', 'unknown', 'recovering', 'waiting', 'done', 'ok'),
  why: Type.String(),
  next_action: Nullable(Type.String()),
});
export type Verdict = Static<typeof Verdict>;

const FleetTask = Exact({
  task: Type.String(),
  ...Verdict.properties,
  worker: Nullable(SummaryShape),
  pending_seconds: Nullable(Type.Integer({ description: 'The age of the oldest instruction that waits.' })),
  last_status: Type.String({ description: "The last line of the task's status log." }),
  base_sync: Nullable(SyncSummary),
  pr_sweep: Nullable(SweepSummary),
});
/** `worker` is null when a record of the task cannot be read. */
export type FleetTask = Static<typeof FleetTask>;

const Watcher = Exact({
  state: OneOf('running', 'scheduled', 'stuck', 'absent'),
  pid: Nullable(Count),
  last_pass_seconds: Nullable(Count),
  start: Type.String({ description: 'How a watcher is started in this home.' }),
});
export type Watcher = Static<typeof Watcher>;

export const FleetShape = Exact({
  home: Type.String(),
  watcher: Watcher,
  wakes: Count,
  tasks: Type.Array(FleetTask, { description: 'Problems first.' }),
});
export type Fleet = Static<typeof FleetShape>;

const Site = Exact({
  host: Nullable(Type.String({ description: 'As given to --host. Null for this machine.' })),
  fleet: Nullable(FleetShape),
  problem: Nullable(Type.String({ description: "Why the host's fleet is unknown." })),
});
export type Site = Static<typeof Site>;

export const fleetStatusSchema = defineSchema(
  'fleet-status',
  Exact({ sites: Type.Array(Site) }, 'What fm-custody status prints: one entry for each home.'),
);

const Story = Exact({
  task: Type.String(),
  incident: Type.String(),
  outcome: Type.String({ description: 'The last disposition, or `open` before there is one.' }),
  events: Type.Array(TimelineEventShape, { description: 'From the instruction to the outcome.' }),
});
export type Story = Static<typeof Story>;

const Report = Exact(
  { at: Type.String(), fleet: FleetShape, incidents: Type.Array(Story, { description: 'Newest first.' }) },
  'What fm-custody report prints.',
);
export type Report = Static<typeof Report>;
export const reportSchema = defineSchema('fleet-report', Report);

const Finding = Exact({
  subject: Type.String(),
  level: OneOf('ok', 'warning', 'problem'),
  detail: Type.String(),
  fix: Nullable(Type.String()),
});
export type Finding = Static<typeof Finding>;

export const diagnosisSchema = defineSchema(
  'diagnosis',
  Exact({ findings: Type.Array(Finding) }, 'What fm-custody doctor prints.'),
);
