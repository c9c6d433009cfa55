import {
  DriverShape,
  defineSchema,
  Exact,
  Nullable,
  type Static,
  Type,
} from '../../custody/schema-source.ts';
import { ProfileShape } from '../../worker/record.schema.ts';

const Lease = Exact({ path: Type.String(), id: Nullable(Type.String()) });
export type Lease = Static<typeof Lease>;

const Spawning = Exact(
  {
    version: Type.Literal(1),
    request: Type.String({ description: 'A digest of what was asked for.' }),
    project: Type.String(),
    archive: Type.String({ description: 'Where a rollback puts what it cannot delete.' }),
    found: Type.Array(Type.String(), { description: "The id's entries in state/ that were there before." }),
    tasktmp: Nullable(Type.String({ description: 'The temporary directory, unless it was there before.' })),
    brief: Nullable(
      Exact({
        digest: Type.String(),
        replaced: Nullable(Type.String({ description: 'Where the earlier brief is kept.' })),
      }),
    ),
    worktree: Type.Optional(Type.String({ description: 'A git worktree. A slot is among the leases.' })),
    branch: Type.Optional(Type.String()),
    earlierLeases: Nullable(
      Type.Array(Lease, {
        description: "Set while treehouse is being asked: the leases that had this task's name.",
      }),
    ),
    leases: Type.Array(Lease),
    base: Type.Optional(Type.String()),
    agent: Type.Optional(
      Exact({
        generation: Type.String(),
        profile: ProfileShape,
        record: Type.String({ description: "The task's record, as it is about to be published." }),
      }),
    ),
  },
  'A spawn that has not finished. Whatever it may have made is named here first.',
);
export type Spawning = Static<typeof Spawning>;
export const spawningSchema = defineSchema('spawn', Spawning);

const SpawnDriver = Exact(
  { version: Type.Literal(1), driver: DriverShape },
  'The process that runs a spawn, and the programs that it has started.',
);
export type SpawnDriver = Static<typeof SpawnDriver>;
export const spawnDriverSchema = defineSchema('spawn-driver', SpawnDriver);
