import { Count, defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../custody/schema-source.ts';

const Text = Type.String();
const Texts = Type.Array(Text);

export const FollowSummary = Exact(
  {
    state: OneOf('following', 'merged', 'needs-you'),
    why: Text,
    next_action: Nullable(Text),
    pull_request: Nullable(Text),
    withheld: Type.Array(Text, { description: 'Links to open feedback from people without write access.' }),
  },
  'How a followed task stood when it was last looked at.',
);
export type FollowSummary = Static<typeof FollowSummary>;

const Remark = Exact({ digest: Text, author: Text, url: Text });
export type Remark = Static<typeof Remark>;

const FeedbackState = Exact({
  stamp: Type.String({ description: 'The feedback is read again when this changes.' }),
  unsettled: Type.Array(Remark),
  blocked: Texts,
  withheld: Texts,
});
export type FeedbackState = Static<typeof FeedbackState>;

const Following = Exact(
  {
    version: Type.Literal(1),
    summary: FollowSummary,
    feedback: Nullable(FeedbackState),
    hasChecks: Type.Boolean({ description: 'Some head of the pull request has had checks.' }),
    told: Type.Array(Text, { description: 'The latest troubles that the worker has been told of.' }),
    toldAtMs: Count,
    sent: Type.Integer({ description: 'Instructions since a green head or an act of a person.' }),
    lastRecord: Type.Integer({ description: 'The number of the last inbox record that was looked at.' }),
    outgoing: Nullable(Exact({ deliveryId: Text, body: Text }, 'It is counted, and may not have been sent.')),
  },
  'What following a task has seen, told and spent.',
);
export type Following = Static<typeof Following>;
export const followingSchema = defineSchema('following', Following);

const SyncResult = Exact(
  {
    version: Type.Literal(1),
    atMs: Count,
    head: Type.String({ description: 'Where it left HEAD.' }),
    tip: Type.String({ description: 'The tip of the base that called for it.' }),
    ending: OneOf('done', 'unpushed', 'conflict', 'red', 'stopped', 'later'),
    why: Text,
    paths: Texts,
    command: Type.String({ description: 'What meets the conflict again, or the check that was red.' }),
    log: Nullable(Text),
  },
  'The last base synchronization that following ran for a task.',
);
export type SyncResult = Static<typeof SyncResult>;
export const syncResultSchema = defineSchema('follow-sync', SyncResult);

const RateLimits = Exact(
  { version: Type.Literal(1), untilMs: Type.Record(Text, Count) },
  'Until when following leaves each GitHub host alone.',
);
export type RateLimits = Static<typeof RateLimits>;
export const rateLimitsSchema = defineSchema('follow-rate-limits', RateLimits);

export const followReportSchema = defineSchema(
  'follow-report',
  Exact(
    { tasks: Type.Array(Exact({ task: Text, ...FollowSummary.properties })) },
    'What fm-custody follow prints.',
  ),
);
