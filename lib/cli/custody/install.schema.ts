import { defineSchema, Exact, OneOf, Type } from '../../custody/schema-source.ts';

export const installResultSchema = defineSchema(
  'install-result',
  Exact(
    {
      checkout: Type.String(),
      dry_run: Type.Boolean(),
      edits: Type.Array(Exact({ action: OneOf('add', 'change', 'remove'), path: Type.String() })),
    },
    'What `fm-custody install --json` and `uninstall --json` print.',
  ),
);
