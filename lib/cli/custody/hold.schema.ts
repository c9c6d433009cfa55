import { Count, defineSchema, Exact, Type } from '../../custody/schema-source.ts';

export const holdResultSchema = defineSchema(
  'hold-result',
  Exact(
    { task: Type.String(), exit_code: Count },
    "What `fm-custody hold --json` prints after the command's own output.",
  ),
);
