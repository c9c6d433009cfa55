import {
  Count,
  defineSchema,
  Exact,
  InstantShape,
  Nullable,
  type Static,
  Type,
} from '../custody/schema-source.ts';

const Escalation = Exact(
  {
    version: Type.Literal(1),
    id: Type.String({ description: 'The same for each delivery of one escalation.' }),
    at: Type.String(),
    home: Type.String(),
    task: Type.String(),
    incident: Type.String(),
    reason: Type.String(),
    detail: Type.String(),
    next_action: Type.String(),
    evidence: Nullable(Type.String()),
    text: Type.String({ description: 'All of it in one line, for a chat message or a subject.' }),
  },
  'What the command in config/notify gets on standard input.',
);
export type Escalation = Static<typeof Escalation>;
export const escalationSchema = defineSchema('escalation', Escalation);

const Notice = Exact(
  {
    version: Type.Literal(1),
    escalation: Escalation,
    tries: Count,
    tried: Nullable(InstantShape),
    problem: Type.String({ description: 'Why the last try failed.' }),
  },
  'An escalation that the command in config/notify has not yet accepted.',
);
export type Notice = Static<typeof Notice>;
export const noticeSchema = defineSchema('notice', Notice);
