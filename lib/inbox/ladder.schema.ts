import { Count, defineSchema, Exact, InstantShape, type Static, Type } from '../custody/schema-source.ts';

const Ladder = Exact(
  {
    version: Type.Literal(1),
    record: Type.String(),
    generation: Type.String(),
    mark: Type.String({ description: "The agent's process and its last model call when last seen." }),
    since: InstantShape,
    waitMs: Type.Number({ description: 'How long after `since` the next step is due.' }),
    unanswered: Count,
    answered: Count,
    skipped: Count,
    cause: Type.String({ description: 'Why the last ring was skipped, or proved nothing.' }),
    screen: Type.Optional(
      Exact(
        {
          digest: Type.String(),
          rung: Type.String({ description: 'Names the last ring before it.' }),
          since: InstantShape,
        },
        'What stood above the input box, once that ring had been drawn.',
      ),
    ),
    pausedAt: Type.Optional(
      Type.Number({ description: 'Where the status log ended before an instruction came after it.' }),
    ),
    reported: Type.Boolean(),
  },
  'The rings made for the oldest unhandled record, and what came of them.',
);
export type Ladder = Static<typeof Ladder>;
export const ladderSchema = defineSchema('ladder', Ladder);

const LastSent = Exact(
  { version: Type.Literal(1), seq: Count, statusSize: Count },
  'The newest instruction, and how long the status log was when it was sent. It answers what stood there.',
);
export type LastSent = Static<typeof LastSent>;
export const lastSentSchema = defineSchema('last-sent', LastSent);
