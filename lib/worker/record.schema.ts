import {
  defineSchema,
  Exact,
  IdentityShape,
  Nullable,
  OneOf,
  type Static,
  Type,
} from '../custody/schema-source.ts';

export const ConversationShape = Exact({ id: Type.String(), log: Type.Optional(Type.String()) });
/** An agent's session. */
export type Conversation = Static<typeof ConversationShape>;

export const ProfileShape = Exact({
  harness: Type.String(),
  model: Type.String(),
  effort: Type.String(),
  executable: Type.String(),
  command: Type.Optional(Type.String({ description: 'Shell text that was given in place of a harness.' })),
  args: Type.Optional(Type.Array(Type.String(), { description: 'Further arguments, for this launch only.' })),
  resumes: Type.Optional(ConversationShape),
  inherited: Type.Record(Type.String(), Type.String(), { description: 'The variables that are no secret.' }),
  withheld: Type.Optional(
    Type.Record(
      Type.String(),
      Exact({
        digest: Type.String({ description: '<salt>:<SHA-256 of salt and value>' }),
        isRequired: Type.Boolean(),
      }),
      {
        description: 'The other variables. If this is absent, `inherited` is only a part of the environment.',
      },
    ),
  ),
  identity: Type.Optional(
    Type.Record(Type.String(), Type.String(), { description: 'Lines for the task record.' }),
  ),
});
/** What to launch, settled before anything is stopped. */
export type Profile = Static<typeof ProfileShape>;

export const OtherShape = Exact(
  { pid: Type.Integer(), name: Type.String(), fate: OneOf('ended', 'daemon', 'window', 'terminal') },
  'A process that a worker started. It ended with the worker, or was spared as a shared daemon, a program with a window or one at a terminal.',
);
export type Other = Static<typeof OtherShape>;

const WorkerRecord = Exact(
  {
    version: Type.Literal(1),
    generation: Type.String(),
    agent: Nullable(IdentityShape),
    launcher: Nullable(IdentityShape),
    boot: Type.Optional(Type.String({ description: 'The boot in which it was launched. 0.1.0 noted none.' })),
    profile: Nullable(ProfileShape),
    survivors: Type.Array(IdentityShape, { description: 'Processes of the worker that a stop did not end.' }),
    interruptedMs: Type.Optional(
      Type.Number({ description: 'When fm-control interrupt was last run for it.' }),
    ),
    exited: Type.Boolean({ description: 'The generation was ended on purpose, with fm-control exit.' }),
  },
  "The processes that run a task's current generation.",
);
export type WorkerRecord = Static<typeof WorkerRecord>;
export const workerSchema = defineSchema('worker', WorkerRecord);
