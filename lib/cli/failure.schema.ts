import { defineSchema, Exact, Type } from '../custody/schema-source.ts';

export const failureSchema = defineSchema(
  'failure',
  Exact(
    {
      error: Exact({ code: Type.String(), message: Type.String() }),
      next: Type.Optional(Type.String({ description: 'The command to run next.' })),
    },
    'What --json prints when a command fails.',
  ),
);
