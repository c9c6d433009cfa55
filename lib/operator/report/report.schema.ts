import { defineSchema, Exact, type Static, Type } from '../../custody/schema-source.ts';
import { TimelineEventShape } from '../../task/task.schema.ts';
import { FleetShape } from '../status/fleet.schema.ts';

const Story = Exact({
  task: Type.String(),
  incident: Type.String(),
  outcome: Type.String({ description: 'The last disposition, or `open` before there is one.' }),
  events: Type.Array(TimelineEventShape, { description: 'From the instruction to the outcome.' }),
});
export type Story = Static<typeof Story>;

const Report = Exact(
  { at: Type.String(), fleet: FleetShape, incidents: Type.Array(Story, { description: 'Newest first.' }) },
  'What fm-custody report prints.',
);
export type Report = Static<typeof Report>;
export const reportSchema = defineSchema('fleet-report', Report);
