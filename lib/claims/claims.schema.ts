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
export const branchReservationSchema = defineSchema('branch-reservation', BranchReservation);

const PoolEntry = Type.Object({
  path: Type.String(),
  destroying: Type.Optional(Type.Boolean()),
  owner_pid: Type.Optional(Type.Integer()),
  leased: Type.Optional(Type.Boolean()),
  lease_id: Type.Optional(Type.String()),
  lease_holder: Type.Optional(Type.String()),
});
export type PoolEntry = Static<typeof PoolEntry>;
export const poolStateSchema = defineSchema(
  'treehouse-state',
  Type.Object(
    { worktrees: Type.Union([Type.Array(PoolEntry), Type.Null()]) },
    { description: "The part of a pool's treehouse-state.json that is read." },
  ),
);

const Overview = Type.Object(
  {
    repo: Type.String(),
    current_branch: Type.String(),
    active_run: Type.Optional(Type.Object({ id: Type.String(), status: Type.String() })),
  },
  { description: 'The part of the answer to `no-mistakes axi` that is read.' },
);
export const overviewSchema = defineSchema('no-mistakes-overview', Overview);

const BranchSync = Type.Object({
  state: Type.String(),
  safety: Type.String(),
  local: Type.Object({ branch: Type.String() }),
  pipeline: Type.Object({ run: Type.String(), status: Type.String() }),
});
export type BranchSync = Static<typeof BranchSync>;
export const syncCheckSchema = defineSchema(
  'no-mistakes-sync-check',
  Type.Object(
    { branch_sync: BranchSync },
    { description: 'The part of the answer to `no-mistakes axi sync --check` that is read.' },
  ),
);
