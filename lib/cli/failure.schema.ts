import { defineSchema, Exact, Type } from '../custody/schema-source.ts';

export const failureSchema = defineSchema(
  'failure',
  Exact(
    { error: Exact({ code: Type.String(), message: Type.String() }) },
    'What --json prints when a command fails.',
  ),
);
