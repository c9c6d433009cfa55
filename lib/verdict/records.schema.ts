import { defineSchema, Exact, type Static, Type } from '../custody/schema-source.ts';

const Grant = Exact(
  { version: Type.Literal(1), since: Type.String() },
  "The operator lets cron or a service recover this home's workers while a session holds it.",
);
export type Grant = Static<typeof Grant>;
export const grantSchema = defineSchema('unattended-grant', Grant);

const BranchReservation = Exact(
  { version: Type.Literal(1), tx: Type.String(), gate: Type.String(), ref: Type.String() },
  'The branch that a relaunch has reserved in a no-mistakes gate.',
);
export type BranchReservation = Static<typeof BranchReservation>;
export const branchReservationSchema = defineSchema('branch-reservation', BranchReservation);
