// What the commands print with --json, unless the subject has a schema of its own.

import { SyncSummary } from '../base-sync/run.schema.ts';
import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';
import { SweepSummary } from '../pr-sweep/report.schema.ts';
import { SummaryShape, VerdictShape } from '../recovery/records.schema.ts';
import { TimelineEventShape } from '../task/task.schema.ts';
import { OtherShape } from '../worker/record.schema.ts';

export const failureSchema = defineSchema(
  'failure',
  Exact(
    {
      error: Exact({ code: Type.String(), message: Type.String() }),
      next: Type.Optional(Type.String({ description: 'The command to run next.' })),
    },
    'What --json prints when a command fails.',
  ),
);

export const resultSchema = defineSchema(
  'result',
  Type.Object(
    { result: Type.String(), task: Type.String() },
    {
      additionalProperties: Type.String(),
      description:
        'What fm-spawn and fm-control interrupt, exit and relaunch print: the fields of their result line.',
    },
  ),
);

const Text = Nullable(Type.String());
const Activity = Exact(
  {
    turn: OneOf('busy', 'idle', 'unknown'),
    reason: Type.String(),
    side_work: Nullable(OneOf('compaction', 'subagent', 'job', 'turn')),
    model_called_at: Text,
    moved_at: Text,
    last_turn: Nullable(
      Exact({ why: OneOf('finished', 'interrupted', 'error', 'no-model-call'), text: Text, code: Text }),
    ),
    question: Text,
    session: Nullable(Exact({ id: Type.String(), log: Text })),
  },
  'What a live agent shows of its work. What it does not show is null.',
);

const TaskStatus = Exact(
  {
    ...SummaryShape.properties,
    verdict: Type.Optional(VerdictShape),
    activity: Type.Optional(Nullable(Activity)),
    base_sync: Type.Optional(Nullable(SyncSummary)),
    pr_sweep: Type.Optional(Nullable(SweepSummary)),
  },
  "What fm-control status and fm-control recover print. Only status has verdict, activity, base_sync, the worktree's latest run, and pr_sweep.",
);
export type TaskStatus = Static<typeof TaskStatus>;
export const taskStatusSchema = defineSchema('task-status', TaskStatus);

const Entry = Exact(
  {
    seq: Count,
    path: Type.String(),
    handled: Type.Boolean(),
    at: Type.String(),
    delivery_id: Nullable(Type.String()),
    expect: Nullable(Type.String()),
    text: Type.String({ description: 'The whole instruction from `show`, and otherwise its start.' }),
  },
  'One instruction, as fm-task-inbox show, ack and wait print it.',
);
export type Entry = Static<typeof Entry>;
export const entrySchema = defineSchema('inbox-entry', Entry);
export const entriesSchema = defineSchema('inbox-list', Type.Array(Entry));

const Ring = Exact(
  {
    outcome: OneOf('rang', 'behind-turn', 'skipped'),
    receipt: Type.Optional(OneOf('received', 'queued', 'refused')),
    detail: Type.String(),
  },
  'What fm-task-inbox ring prints.',
);
export const ringSchema = defineSchema('inbox-ring', Ring);
export const deliverySchema = defineSchema(
  'inbox-delivery',
  Exact(
    { ...Entry.properties, duplicate: Type.Boolean(), ring: Nullable(Ring) },
    'What fm-task-inbox send prints.',
  ),
);

export const initSchema = defineSchema(
  'init-result',
  Exact({ home: Type.String(), created: Type.Boolean() }, 'What fm-custody init prints.'),
);

export const retireSchema = defineSchema(
  'retire-result',
  Exact(
    {
      task: Type.String(),
      archive: Type.String(),
      kept: Type.Array(Type.String(), {
        description: 'Refs to commits that did not land under their own ids, and to staged work.',
      }),
      set_aside: Type.Array(Type.String(), {
        description: 'Files and repositories that exist nowhere else, by their paths in the archive.',
      }),
      processes: Type.Optional(Type.Array(OtherShape)),
    },
    'What fm-custody retire prints.',
  ),
);

const Resumed = Exact(
  {
    tasks: Type.Array(
      Exact({
        task: Type.String(),
        result: OneOf('resumed', 'relaunched', 'running', 'failed'),
        detail: Type.String(),
      }),
    ),
  },
  'What fm-custody resume prints. A worker that is `relaunched` runs without its conversation.',
);
export type Resumed = Static<typeof Resumed>;
export const resumedSchema = defineSchema('resume-result', Resumed);

export const wakesSchema = defineSchema(
  'wakes',
  Exact(
    {
      wakes: Type.Array(
        Exact({
          seq: Count,
          at: Nullable(Type.String()),
          kind: Type.String(),
          key: Type.String(),
          text: Type.String(),
        }),
      ),
      acknowledged: Count,
    },
    'What fm-custody wakes prints: the wakes that it shows, and how many rows it removed.',
  ),
);

export const logSchema = defineSchema(
  'task-log',
  Exact(
    { task: Type.String(), retired: Type.Boolean(), events: Type.Array(TimelineEventShape) },
    'What fm-custody log prints, oldest first.',
  ),
);

export const metaSchema = defineSchema(
  'task-meta',
  Exact(
    { task: Type.String(), values: Type.Record(Type.String(), Type.String()) },
    'What fm-custody meta prints.',
  ),
);

export const notifySchema = defineSchema(
  'notify-result',
  Exact(
    { deliveries: Type.Array(Exact({ id: Type.String(), problem: Nullable(Type.String()) })) },
    'What fm-custody notify prints. A problem of null means delivered.',
  ),
);

export const serviceSchema = defineSchema(
  'service-result',
  Exact(
    { granted: Type.Boolean(), text: Nullable(Type.String()), install: Type.Array(Type.String()) },
    'What fm-custody service prints: the line, unit or plist, and the commands that install it.',
  ),
);

export const completionSchema = defineSchema(
  'completion',
  Exact({ shell: Type.String(), script: Type.String() }, 'What fm-custody completion prints.'),
);

export const installResultSchema = defineSchema(
  'install-result',
  Exact(
    {
      checkout: Type.String(),
      dry_run: Type.Boolean(),
      mode: Type.Optional(OneOf('beside', 'replacing')),
      reason: Type.Optional(Type.String({ description: 'Why that mode.' })),
      unknown: Type.Optional(
        Exact(
          {
            config: Type.Array(Type.String()),
            settings: Type.Array(Type.String()),
            scripts: Type.Array(Type.String()),
          },
          'With --replace: what their scripts use, and ours do not.',
        ),
      ),
      edits: Type.Array(Exact({ action: OneOf('add', 'change', 'remove'), path: Type.String() })),
    },
    'What `fm-custody install --json` and `uninstall --json` print.',
  ),
);

export const holdResultSchema = defineSchema(
  'hold-result',
  Exact(
    { task: Type.String(), exit_code: Count },
    "What `fm-custody hold --json` prints after the command's own output.",
  ),
);

export const gateHookSchema = defineSchema(
  'gate-hook',
  Exact(
    { gate: Type.String(), state: OneOf('active', 'absent', 'bypassed'), changed: Type.Boolean() },
    'What `fm-custody gate-hook --json` prints.',
  ),
);
