import type { TArray, TOptional, TSchema } from '@sinclair/typebox';
import { DriverShape, defineSchema, Exact, OneOf, type Static, Type } from '../custody/schema-source.ts';

const Values = Type.Array(Type.String());
const Place = Type.String({ minLength: 1, pattern: '^\\P{Cc}*$' });

function Once<S extends TSchema>(value: S, description: string): TOptional<TArray<S>> {
  return Type.Optional(Type.Array(value, { maxItems: 1, description }));
}

function Last(description: string): TOptional<typeof Values> {
  return Type.Optional(Type.Array(Type.String(), { description }));
}

const TaskRecord = Type.Object(
  {
    window: Once(Place, 'Its terminal. On tmux that is <session>:fm-<id>, and on herdr <session>:<pane id>.'),
    worktree: Once(Type.Intersect([Place, Type.String({ pattern: '^/' })]), 'Its working copy.'),
    project: Once(Place, 'The checkout that the worktree belongs to.'),
    backend: Once(
      OneOf('', 'tmux', 'herdr', 'zellij', 'orca', 'cmux'),
      'In any letter case. tmux if absent.',
    ),
    endpoint_task_id: Once(Type.String(), "The task's own id."),
    kind: Last('ship if absent, or scout, secondmate or landing, in any letter case.'),
    harness: Last('The agent.'),
    model: Last('As it was asked for, or default.'),
    effort: Last('As it was asked for, or default.'),
    spawn_gen: Last('One incarnation of the worker.'),
    busy_gen: Last('The incarnation whose turn signals count.'),
    control_relaunch_tx: Last('The relaunch that published this record.'),
    remote_host: Last('Set for a worker on another machine.'),
    pr: Last('The URL of its pull request.'),
  },
  {
    description:
      'state/<id>.meta, as each key with the values of its lines in order. The last value counts. Other keys are kept.',
    additionalProperties: Values,
    if: { required: ['kind'], properties: { kind: { type: 'array', items: { const: 'landing' } } } },
    else: { required: ['window', 'worktree', 'project'] },
  },
);
export const taskRecordSchema = defineSchema('task-record', TaskRecord);

const Hold = Exact(
  { version: Type.Literal(1), purpose: Type.String(), since: Type.String(), driver: DriverShape },
  'The tool that has custody of a task. It counts for as long as one of its processes lives.',
);
export type Hold = Static<typeof Hold>;
export const holdSchema = defineSchema('hold', Hold);

const Reservation = Exact(
  { version: Type.Literal(1), tx: Type.String({ pattern: '^[A-Za-z0-9._-]+$' }) },
  "Names the task's open relaunch transaction, and keeps new custody out until that ends.",
);
export type Reservation = Static<typeof Reservation>;
export const reservationSchema = defineSchema('reservation', Reservation);

export const TimelineEventShape = Exact(
  {
    version: Type.Literal(1),
    at: Type.String(),
    kind: OneOf(
      'spawn',
      'instruction',
      'ring',
      'incident',
      'check',
      'phase',
      'control',
      'outcome',
      'notice',
      'remedy',
      'status',
    ),
    text: Type.String({ description: 'For people.' }),
    record: Type.Optional(Type.String({ description: 'The inbox record that an instruction is in.' })),
    result: Type.Optional(
      Type.String({
        description:
          "A ring's outcome, a check's answer, the phase or ending of a relaunch, an outcome's disposition, or a remedy's step.",
      }),
    ),
    incident: Type.Optional(Type.String()),
    code: Type.Optional(Type.String({ description: 'The reason for an incident or a remedy.' })),
    logEnd: Type.Optional(
      Type.Integer({ description: "How long the status log was with the worker's line." }),
    ),
    stillMs: Type.Optional(Type.Number({ description: 'For how long the worker had then done nothing.' })),
  },
  "One line of a task's timeline.",
);
export type TimelineEvent = Static<typeof TimelineEventShape>;
export const timelineEventSchema = defineSchema('timeline-event', TimelineEventShape);
