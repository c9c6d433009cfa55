import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';

const WatchEvent = Exact(
  {
    at: Type.String(),
    kind: OneOf('signal', 'stale', 'check', 'heartbeat', 'already-running'),
    reason: Type.String({ description: 'The line that is printed without --json.' }),
    key: Nullable(Type.String({ description: 'What the wake is about: a file, a window or a check.' })),
    seq: Nullable(Count),
  },
  'One line of `fm-watch --json`. `seq` is the number to acknowledge the wake by, where it is known.',
);
export type WatchEvent = Static<typeof WatchEvent>;
export const watchEventSchema = defineSchema('watch-event', WatchEvent);
