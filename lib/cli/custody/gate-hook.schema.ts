import { defineSchema, Exact, OneOf, Type } from '../../custody/schema-source.ts';

export const gateHookSchema = defineSchema(
  'gate-hook',
  Exact(
    { gate: Type.String(), state: OneOf('active', 'absent', 'bypassed'), changed: Type.Boolean() },
    'What `fm-custody gate-hook --json` prints.',
  ),
);
