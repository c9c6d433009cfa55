import { defineSchema, Type } from '../custody/schema-source.ts';

export const resultSchema = defineSchema(
  'result',
  Type.Object(
    { result: Type.String(), task: Type.String() },
    {
      additionalProperties: Type.String(),
      description:
        'What fm-spawn and fm-control interrupt, exit and relaunch print: the fields of their result line.',
    },
  ),
);
