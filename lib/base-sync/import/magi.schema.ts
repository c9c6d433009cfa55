// The fields of magi's run.json that an import reads. It has others, and they may hold anything.
import type { TArray, TNull, TObject, TOptional, TProperties, TSchema, TUnion } from '@sinclair/typebox';
import { Count, defineSchema, Nullable, type Static, Type } from '../../custody/schema-source.ts';
import { Commit, Renewal, RunId } from '../run.schema.ts';

type Maybe<S extends TSchema> = TOptional<TUnion<[S, TNull]>>;

/** magi leaves an empty field out, or writes null. */
function Maybe<S extends TSchema>(schema: S): Maybe<S> {
  return Type.Optional(Nullable(schema));
}

function List<P extends TProperties>(properties: P): Maybe<TArray<TObject<P>>> {
  return Maybe(Type.Array(Type.Object(properties)));
}

const Text = Type.String();
const Flag = Type.Boolean();

const stop = {
  kind: Maybe(Text),
  head: Commit,
  tip: Maybe(Commit),
  attempts: Maybe(Count),
  detail: Maybe(Text),
  at: Maybe(Text),
  unverified_sync: Maybe(Flag),
};
const Stop = Type.Object(stop);
export type MagiStop = Static<typeof Stop>;

const Boundary = Type.Object({ pass: Count, head: Commit, at: Text, consumed: Maybe(Flag) });
export type MagiBoundary = Static<typeof Boundary>;

const Recovery = Type.Object({
  episodes: List({
    id: Count,
    reason: Maybe(Text),
    used: Count,
    synced_head: Maybe(Commit),
    last_sync_head: Maybe(Commit),
    boundary: Maybe(Boundary),
    prior_boundaries: Maybe(Type.Array(Boundary)),
  }),
  operations: List({
    id: Count,
    episode: Count,
    head: Commit,
    tip: Commit,
    finished: Flag,
    validated_head: Maybe(Commit),
  }),
  stop: Maybe(Stop),
  stops: List(stop),
  renewals: List({ ...Renewal.properties, task: Maybe(Text) }),
  authorizations: List({
    run: Maybe(Text),
    task: Maybe(Text),
    stop: Stop,
    scope: Maybe(Type.Object({ tip: Maybe(Commit), instruction: Maybe(Text), episode: Maybe(Count) })),
    generation: Maybe(Count),
    interval: Maybe(Flag),
    at: Maybe(Text),
    consumed: Flag,
    invalidated: Maybe(Text),
  }),
});

const MagiRun = Type.Object(
  {
    id: RunId,
    repo: Text,
    base_branch: Text,
    instruction: Maybe(Text),
    status: Text,
    origin: Maybe(Type.Object({ task: Maybe(Text) })),
    released_to: Maybe(Text),
    config: Maybe(
      Type.Object({
        merge: Maybe(Type.Object({ remote: Maybe(Text) })),
        graph: Maybe(Type.Object({ review_rounds: Maybe(Count), gate_fix_rounds: Maybe(Count) })),
      }),
    ),
    pr: Maybe(Type.Object({ url: Maybe(Text) })),
    tally: Type.Object({ winner: Text }),
    candidates: Type.Array(Type.Object({ label: Text, branch: Maybe(Text), worktree: Maybe(Text) })),
    driver_pid: Maybe(Type.Integer({ minimum: 1 })),
    driver_started_at: Maybe(Text),
    driver_exited: Maybe(Flag),
    passes: List({ index: Count, started_at: Text, end: Maybe(Type.Object({ how: Text })) }),
    base_sync: Maybe(
      Type.Object({ tip: Maybe(Commit), behind: Maybe(Count), attempts: Count, conflict: Maybe(Text) }),
    ),
    resource_block: Maybe(Type.Object({ detail: Maybe(Text), at: Maybe(Text) })),
    gate: List({ command: Text, code: Maybe(Type.Integer()) }),
    gate_ran: Maybe(Flag),
    gate_head: Maybe(Commit),
    gate_fixes: Maybe(Type.Array(Type.Unknown())),
    reviews: List({ head: Commit, clean: Flag }),
    rebase_fixes: List({
      paths: Maybe(Type.Array(Text)),
      finished: Maybe(Flag),
      error: Maybe(Text),
      from: Maybe(Text),
      stop: Type.Optional(Type.Unknown()),
      outage: Type.Optional(Type.Unknown()),
    }),
    base_sync_recovery: Maybe(Recovery),
  },
  { description: "What `fm-base-sync import` reads of magi's run.json." },
);
export type MagiRun = Static<typeof MagiRun>;
export const magiRunSchema = defineSchema('magi-run', MagiRun);
