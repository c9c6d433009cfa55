import { SyncSummary } from '../base-sync/run.schema.ts';
import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import { SweepSummary } from '../pr-sweep/report.schema.ts';
import { SummaryShape, VerdictShape } from '../recovery/records.schema.ts';
import { FollowSummary } from '../task/following.schema.ts';
import { TimelineEventShape } from '../task/task.schema.ts';

const FleetTask = Exact({
  task: Type.String(),
  ...VerdictShape.properties,
  worker: Nullable(SummaryShape),
  pending_seconds: Nullable(Type.Integer({ description: 'The age of the oldest instruction that waits.' })),
  last_status: Type.String({ description: "The last line of the task's status log." }),
  last_seen: Type.Optional(
    Exact(
      { what: Type.String(), seconds: Count },
      'The last thing that the worker was seen to do, and how long ago.',
    ),
  ),
  base_sync: Nullable(SyncSummary),
  pr_sweep: Nullable(SweepSummary),
  following: Type.Optional(FollowSummary),
});
/** `worker` is null when a record of the task cannot be read. */
export type FleetTask = Static<typeof FleetTask>;

const WatcherStatus = Exact({
  state: OneOf('running', 'scheduled', 'stuck', 'absent'),
  pid: Nullable(Count),
  last_pass_seconds: Nullable(Count),
  start: Type.String({ description: 'How a watcher is started in this home.' }),
});
export type WatcherStatus = Static<typeof WatcherStatus>;

const FleetShape = Exact({
  home: Type.String(),
  watcher: WatcherStatus,
  wakes: Count,
  tasks: Type.Array(FleetTask, { description: 'Problems first.' }),
});
export type FleetStatus = Static<typeof FleetShape>;

const HomeStatus = Exact({
  host: Nullable(Type.String({ description: 'As given to --host. Null for this machine.' })),
  fleet: Nullable(FleetShape),
  problem: Nullable(Type.String({ description: "Why the host's fleet is unknown." })),
});
export type HomeStatus = Static<typeof HomeStatus>;

export const fleetStatusSchema = defineSchema(
  'fleet-status',
  Exact({ sites: Type.Array(HomeStatus) }, 'What fm-custody status prints: one entry for each home.'),
);

const TaskOutline = Type.Object({
  task: Type.String(),
  state: Type.String(),
  why: Type.String(),
  next_action: Nullable(Type.String()),
});
const FleetOutline = Type.Object({
  home: Type.String(),
  wakes: Count,
  watcher: Type.Object(WatcherStatus.properties),
  tasks: Type.Array(TaskOutline),
});
export const fleetOutlineSchema = defineSchema(
  'fleet-outline',
  Type.Object(
    { sites: Type.Array(Type.Object({ fleet: FleetOutline })) },
    { description: 'What fm-custody status prints in every version.' },
  ),
);

const IncidentStory = Exact({
  task: Type.String(),
  incident: Type.String(),
  outcome: Type.String({ description: 'The last disposition, or `open` before there is one.' }),
  events: Type.Array(TimelineEventShape, { description: 'From the instruction to the outcome.' }),
});
export type IncidentStory = Static<typeof IncidentStory>;

const WorkShape = Exact({
  base: Type.String({ description: 'The commit at which the branch left the main line.' }),
  commits: Type.Array(Type.String(), { description: 'The short id and subject of each, oldest first.' }),
  files: Type.Array(Exact({ path: Type.String(), added: Count, removed: Count }), {
    description: 'Committed or not.',
  }),
});
export type Work = Static<typeof WorkShape>;

export const diffSchema = defineSchema(
  'task-diff',
  Exact(
    { task: Type.String(), ...WorkShape.properties, patch: Nullable(Type.String()) },
    'What fm-custody diff prints.',
  ),
);

export const screenSchema = defineSchema(
  'task-screen',
  Exact({ task: Type.String(), screen: Type.String() }, 'What fm-custody peek prints.'),
);

const TaskResult = Exact({
  task: Type.String(),
  work: Nullable(WorkShape),
  setbacks: Type.Array(Exact({ at: Type.String(), what: Type.String(), done: Type.String(), times: Count }), {
    description: 'What went wrong and what was done about it. Repeats are counted.',
  }),
  lost_seconds: Type.Integer({ description: 'For how long those kept it from working.' }),
});
export type TaskResult = Static<typeof TaskResult>;

const FleetReport = Exact(
  {
    at: Type.String(),
    fleet: FleetShape,
    results: Type.Array(TaskResult, { description: "In the order of the fleet's tasks." }),
    incidents: Type.Array(IncidentStory, { description: 'Newest first.' }),
  },
  'What fm-custody report prints.',
);
export type FleetReport = Static<typeof FleetReport>;
export const reportSchema = defineSchema('fleet-report', FleetReport);

const Diagnosis = Exact({
  subject: Type.String(),
  level: OneOf('ok', 'warning', 'problem'),
  detail: Type.String(),
  fix: Nullable(Type.String()),
});
export type Diagnosis = Static<typeof Diagnosis>;

export const diagnosisSchema = defineSchema(
  'diagnosis',
  Exact({ findings: Type.Array(Diagnosis) }, 'What fm-custody doctor prints.'),
);
