import { defineSchema, Exact, type Static, Type } from '../custody/schema-source.ts';
import { Kind } from './feedback.schema.ts';
import { Disposition } from './record.schema.ts';

const Plan = Exact(
  {
    ledger: Type.Array(
      Exact({
        id: Type.String(),
        kind: Kind,
        disposition: Disposition,
        note: Type.Optional(
          Type.String({ description: 'One line. It is the reply to a non-actionable thread.' }),
        ),
        commit: Type.Optional(
          Type.String({ pattern: '^[0-9a-fA-F]{7,64}$', description: 'An earlier commit that has the fix.' }),
        ),
      }),
    ),
    ownedPaths: Type.Optional(
      Type.Array(Type.String(), { description: 'The files that the fixes may change.' }),
    ),
  },
  'What `fm-pr-sweep record` takes: a decision for each item of feedback.',
);
export type Plan = Static<typeof Plan>;
export const planSchema = defineSchema('pr-sweep-plan', Plan);
