import { defineSchema, Exact, IdentityShape, type Static, Type } from '../custody/schema-source.ts';

const HandleShape = Exact({
  terminal: Type.String({ description: 'Its name, as in backend=. No other terminal reads the rest.' }),
  server: Type.String({ description: "The server's socket." }),
  pane: Type.String(),
  proof: Type.String({ description: 'Differs if that id has come to name another pane.' }),
});
/** Finds a pane again, whatever it is called by then and whoever asks. */
export type Handle = Static<typeof HandleShape>;

const StoredHandle = Exact(
  {
    version: Type.Literal(1),
    generation: Type.String(),
    handle: HandleShape,
    left: Type.Optional(
      Type.Array(IdentityShape, { description: "The first processes of the task's earlier panes." }),
    ),
  },
  "The pane in which a generation of a task's worker was launched.",
);
export const handleSchema = defineSchema('pane', StoredHandle);
