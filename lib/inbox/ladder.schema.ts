import { Count, defineSchema, Exact, InstantShape, type Static, Type } from '../custody/schema-source.ts';

const Ladder = Exact(
  {
    version: Type.Literal(1),
    record: Type.String(),
    generation: Type.String(),
    mark: Type.String({ description: "The agent's process and turn count when last seen." }),
    since: InstantShape,
    waitMs: Type.Number({ description: 'How long after `since` the next step is due.' }),
    unanswered: Count,
    answered: Count,
    skipped: Count,
    cause: Type.String({ description: 'Why the last ring was skipped.' }),
    reported: Type.Boolean(),
  },
  'The rings made for the oldest unhandled record, and what came of them.',
);
export type Ladder = Static<typeof Ladder>;
export const ladderSchema = defineSchema('ladder', Ladder);
