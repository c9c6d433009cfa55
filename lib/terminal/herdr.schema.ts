import { defineSchema, type Static, Type } from '../custody/schema-source.ts';

const Text = Type.Optional(Type.Union([Type.String(), Type.Null()]));
const Pid = Type.Optional(Type.Union([Type.Integer(), Type.Null()]));

const PaneInfo = Type.Object({
  pane_id: Type.String(),
  terminal_id: Type.String({ description: 'New each time that the server starts.' }),
  workspace_id: Type.String(),
  tab_id: Type.String(),
  cwd: Text,
  foreground_cwd: Text,
  agent_status: Text,
  agent_session: Type.Optional(Type.Unknown({ description: 'What herdr would resume here.' })),
  scroll: Type.Optional(Type.Union([Type.Object({ viewport_rows: Type.Integer() }), Type.Null()])),
});
export type PaneInfo = Static<typeof PaneInfo>;

const Results = Type.Object({
  type: Type.String(),
  snapshot: Type.Object({
    panes: Type.Array(PaneInfo),
    tabs: Type.Array(Type.Object({ tab_id: Type.String(), label: Type.String() })),
    workspaces: Type.Array(Type.Object({ workspace_id: Type.String(), label: Type.String() })),
  }),
  pane: PaneInfo,
  root_pane: PaneInfo,
  layout: Type.Object({ root: Type.Object({ pane_id: Type.String() }) }),
  process_info: Type.Object({ shell_pid: Pid, foreground_process_group_id: Pid }),
  read: Type.Object({ text: Type.String() }),
});
export type Results = Static<typeof Results>;

export const herdrAnswerSchema = defineSchema(
  'herdr-answer',
  Type.Object(
    {
      result: Type.Optional(Type.Partial(Results)),
      error: Type.Optional(Type.Object({ code: Type.String(), message: Type.String() })),
    },
    { description: "The parts of an answer on herdr's socket that are read." },
  ),
);
