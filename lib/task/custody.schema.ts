import { DriverShape, defineSchema, Exact, type Static, Type } from '../custody/schema-source.ts';

const Hold = Exact(
  { version: Type.Literal(1), purpose: Type.String(), since: Type.String(), driver: DriverShape },
  'The tool that has custody of a task. It counts for as long as one of its processes lives.',
);
export type Hold = Static<typeof Hold>;
export const holdSchema = defineSchema('hold', Hold);

const Reservation = Exact(
  { version: Type.Literal(1), tx: Type.String({ pattern: '^[A-Za-z0-9._-]+$' }) },
  "Names the task's open relaunch transaction, and keeps new custody out until that ends.",
);
export type Reservation = Static<typeof Reservation>;
export const reservationSchema = defineSchema('reservation', Reservation);
