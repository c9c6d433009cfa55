import { defineSchema, Exact, OneOf, type Static, Type } from '../custody/schema-source.ts';

const TimelineEvent = Exact(
  {
    version: Type.Literal(1),
    at: Type.String(),
    kind: OneOf('spawn', 'instruction', 'ring', 'incident', 'check', 'phase', 'control', 'outcome'),
    text: Type.String(),
    incident: Type.Optional(Type.String()),
  },
  "One line of a task's timeline.",
);
export type TimelineEvent = Static<typeof TimelineEvent>;
export const timelineEventSchema = defineSchema('timeline-event', TimelineEvent);
