import {
  Count,
  defineSchema,
  Exact,
  Nullable,
  OneOf,
  type Static,
  Type,
} from '../../custody/schema-source.ts';

const Entry = Exact(
  {
    seq: Count,
    path: Type.String(),
    handled: Type.Boolean(),
    at: Type.String(),
    delivery_id: Nullable(Type.String()),
    expect: Nullable(Type.String()),
    text: Type.String({ description: 'The whole instruction from `show`, and otherwise its start.' }),
  },
  'One instruction, as fm-task-inbox show, ack and wait print it.',
);
export type Entry = Static<typeof Entry>;
export const entrySchema = defineSchema('inbox-entry', Entry);
export const entriesSchema = defineSchema('inbox-list', Type.Array(Entry));

const Ring = Exact(
  {
    outcome: OneOf('rang', 'behind-turn', 'skipped'),
    receipt: Type.Optional(OneOf('received', 'queued', 'refused')),
    detail: Type.String(),
  },
  'What fm-task-inbox ring prints.',
);
export const ringSchema = defineSchema('inbox-ring', Ring);
export const deliverySchema = defineSchema(
  'inbox-delivery',
  Exact(
    { ...Entry.properties, duplicate: Type.Boolean(), ring: Nullable(Ring) },
    'What fm-task-inbox send prints.',
  ),
);
