import { Count, defineSchema, Exact, Nullable, Type } from '../../custody/schema-source.ts';
import { TimelineEventShape } from '../../task/task.schema.ts';

export const initSchema = defineSchema(
  'init-result',
  Exact({ home: Type.String(), created: Type.Boolean() }, 'What fm-custody init prints.'),
);

export const retireSchema = defineSchema(
  'retire-result',
  Exact(
    {
      task: Type.String(),
      archive: Type.String(),
      kept: Type.Array(Type.String(), {
        description: 'Refs to commits that did not land under their own ids.',
      }),
    },
    'What fm-custody retire prints.',
  ),
);

export const wakesSchema = defineSchema(
  'wakes',
  Exact(
    {
      wakes: Type.Array(
        Exact({
          seq: Count,
          at: Nullable(Type.String()),
          kind: Type.String(),
          key: Type.String(),
          text: Type.String(),
        }),
      ),
      acknowledged: Count,
    },
    'What fm-custody wakes prints: the wakes that it shows, and how many rows it removed.',
  ),
);

export const logSchema = defineSchema(
  'task-log',
  Exact(
    { task: Type.String(), retired: Type.Boolean(), events: Type.Array(TimelineEventShape) },
    'What fm-custody log prints, oldest first.',
  ),
);

export const metaSchema = defineSchema(
  'task-meta',
  Exact(
    { task: Type.String(), values: Type.Record(Type.String(), Type.String()) },
    'What fm-custody meta prints.',
  ),
);

export const notifySchema = defineSchema(
  'notify-result',
  Exact(
    { deliveries: Type.Array(Exact({ id: Type.String(), problem: Nullable(Type.String()) })) },
    'What fm-custody notify prints. A problem of null means delivered.',
  ),
);

export const serviceSchema = defineSchema(
  'service-result',
  Exact(
    { granted: Type.Boolean(), text: Nullable(Type.String()), install: Type.Array(Type.String()) },
    'What fm-custody service prints: the line, unit or plist, and the commands that install it.',
  ),
);

export const completionSchema = defineSchema(
  'completion',
  Exact({ shell: Type.String(), script: Type.String() }, 'What fm-custody completion prints.'),
);
