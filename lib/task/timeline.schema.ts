import { defineSchema, Exact, OneOf, type Static, Type } from '../custody/schema-source.ts';

export const TimelineEventShape = Exact(
  {
    version: Type.Literal(1),
    at: Type.String(),
    kind: OneOf('spawn', 'instruction', 'ring', 'incident', 'check', 'phase', 'control', 'outcome', 'notice'),
    text: Type.String(),
    incident: Type.Optional(Type.String()),
  },
  "One line of a task's timeline.",
);
export type TimelineEvent = Static<typeof TimelineEventShape>;
export const timelineEventSchema = defineSchema('timeline-event', TimelineEventShape);
