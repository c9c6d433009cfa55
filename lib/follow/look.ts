// Looking at followed tasks: their worktrees, their pull requests, their feedback and their workers.
import { join } from 'node:path';
import { DEFAULT_BRANCH, readRemoteBranches } from '../branch/remote.ts';
import { openWorkplace, type Workplace } from '../branch/workplace.ts';
import { type Authority, probeAuthority } from '../claims/authority.ts';
import { RecordFile } from '../custody/record.ts';
import { listRecords, MAX_HEADER_BYTES, readInstruction } from '../inbox/records.ts';
import { lookLocally } from '../pr-sweep/pull-request.ts';
import type { Item } from '../pr-sweep/record.schema.ts';
import { digestOf, listItems } from '../pr-sweep/record.ts';
import { findStandings } from '../pr-sweep/standing.ts';
import { markUnattended, readFeedback, readMemory, sweepFiles } from '../pr-sweep/sweep.ts';
import { isAtKeyboard, type Observation, observe } from '../recovery/observe.ts';
import { Refusal } from '../system/errors.ts';
import { askGit, contains } from '../system/git.ts';
import { RateLimited } from '../system/github.ts';
import { parsePullRequestUrl } from '../system/github-pulls.ts';
import { isReserved, probeNoHold } from '../task/custody.ts';
import { type FeedbackState, type Following, rateLimitsSchema } from '../task/following.schema.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { mayBeAtWork } from '../worker/activity.ts';
import { observeAgent, type Snapshot, takeSnapshot } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { lookAtComposer } from '../worker/screen.ts';
import type { Situation, Worker } from './decide.ts';
import type { Pull, Wanted } from './pulls.ts';
import { syncResultFile } from './sync.ts';

/** A task, with what can be known of it without the network. */
export interface Followed {
  readonly task: Task;
  readonly place: Workplace;
  readonly record: Following;
  /** Undefined if its branch is not pushed to GitHub. */
  readonly wanted: Wanted | undefined;
}

/** The tip of each repository's default branch, asked once for all of its tasks. */
export type DefaultTips = Map<string, string | undefined>;

export const DELIVERY_PREFIX = 'follow.';

export async function findFollowed(context: Context, task: Task, record: Following): Promise<Followed> {
  const place = await openWorkplace(context, { task: task.id });
  markUnattended(place);
  const known = parsePullRequestUrl(place.owner?.pr ?? record.summary.pull_request ?? '');
  if (known) return { task, place, record, wanted: known };
  try {
    const { host, repository, ref } = (await lookLocally(place)).destination.target;
    return { task, place, record, wanted: { host, repository, branch: ref } };
  } catch (error) {
    if (error instanceof Refusal && error.code === 'no-destination')
      return { task, place, record, wanted: undefined };
    throw error;
  }
}

/** `worker` was looked at before, so that what a worker at rest has done is all seen here. */
export async function lookAtTask(
  context: Context,
  { task, place, record, wanted }: Followed,
  worker: Worker,
  found: Pull | undefined,
  tips: DefaultTips,
): Promise<Situation> {
  if (wanted && 'number' in wanted && found === undefined)
    throw new Refusal(
      'github-not-found',
      `${wanted.host} has no pull request ${wanted.repository}#${wanted.number}`,
      'person',
    );
  const head = await askGit(place, ['rev-parse', 'HEAD']);
  // An earlier task may have had a branch of the same name.
  const isAnother = wanted && 'branch' in wanted && found?.state === 'MERGED' && found.head !== head;
  const pull = isAnother ? undefined : found;
  const tip = pull ? pull.baseTip : await readDefaultTip(place, tips);
  const sweep = sweepFiles(place.disk, place.repository).record.readIfSound();
  return {
    id: task.id,
    nowMs: context.clock.now(),
    head,
    base: tip === undefined ? undefined : { tip, isInHead: await contains(place, head, tip) },
    pull,
    feedback: pull?.state === 'OPEN' ? await lookAtFeedback(place, pull, record.feedback) : null,
    sync: syncResultFile(context, task.id).readIfSound(),
    openSweep: sweep && `${sweep.original.head} ${sweep.unsettledAtStart}`,
    worker,
    inbox: lookAtInbox(context, task, record.lastRecord),
  };
}

/** Keeps every request away from a host that has said when to come back. */
export async function withinRateLimit<T>(
  context: Context,
  host: string | undefined,
  ask: () => Promise<T>,
): Promise<T> {
  if (host === undefined) return ask();
  const file = new RecordFile(
    context.disk,
    join(context.home.state, '.follow-rate-limits.json'),
    rateLimitsSchema,
  );
  const { untilMs = {} } = file.readIfSound() ?? {};
  const until = untilMs[host] ?? 0;
  if (until > context.clock.now())
    throw new RateLimited(
      `${host} is left alone until ${new Date(until).toISOString()}, for its rate limit`,
      until,
    );
  try {
    return await ask();
  } catch (error) {
    if (error instanceof RateLimited)
      file.write({ version: 1, untilMs: { ...untilMs, [host]: error.retryAt } });
    throw error;
  }
}

export async function lookAtWorker(
  context: Context,
  authority: Authority,
  task: Task,
  snapshot?: Snapshot,
): Promise<Worker> {
  const { id } = task;
  const right = probeAuthority(context, id, authority);
  if (right.answer !== 'yes') return { state: 'held', why: right.reason };
  const seen = observe(
    context,
    task,
    observeAgent(context, task, snapshot ?? (await takeSnapshot(context, [task]))),
  );
  const { agent, activity, pending } = seen;
  const why = wasExited(context, task) ? 'its worker was stopped' : whyHeld(seen);
  if (why !== undefined) return { state: 'held', why };
  if (pending.length > 0) return { state: 'busy', why: 'its worker has an instruction waiting' };
  if (isReserved(context, id) || probeNoHold(context, id).answer !== 'yes')
    return { state: 'busy', why: 'another command is at work on it' };
  if (agent.state === 'alive' && mayBeAtWork(activity))
    return { state: 'busy', why: 'its worker is in a turn' };
  const screen = agent.state === 'alive' && agent.pane && (await lookAtComposer(context, task, agent.pane));
  if (screen && screen.state === 'dialog') return { state: 'held', why: 'its worker waits in a dialog' };
  return { state: 'free', movedMs: activity.movedMs ?? 0 };
}

/** An instruction would start such a worker again, or pass for the answer that it waits for. */
function whyHeld(seen: Observation): string | undefined {
  const { agent, activity, said, end } = seen;
  if (agent.state === 'unknown') return agent.reason;
  if (said.question || activity.question || said.word?.verb === 'failed') return 'its worker is asking';
  if (said.word?.verb === 'paused' || said.word?.verb === 'captain-held') return 'its worker is paused';
  const isStopped =
    agent.state === 'alive'
      ? !isAtKeyboard(seen) || (activity.state !== 'busy' && activity.ending?.why === 'interrupted')
      : end === undefined || end.by === 'person';
  return isStopped ? 'its worker was stopped' : undefined;
}

function lookAtInbox(context: Context, { id }: Task, lastRecord: number): Situation['inbox'] {
  const fresh = listRecords(context, id).filter(({ seq }) => seq > lastRecord);
  return {
    lastRecord: fresh.at(-1)?.seq ?? lastRecord,
    personActed: fresh.some(
      (ref) => !readInstruction(context, id, ref, MAX_HEADER_BYTES)?.deliveryId?.startsWith(DELIVERY_PREFIX),
    ),
  };
}

async function readDefaultTip(place: Workplace, tips: DefaultTips): Promise<string | undefined> {
  const { commonDirectory } = place.repository;
  if (!tips.has(commonDirectory)) {
    const answer = await readRemoteBranches(place, 'origin', [DEFAULT_BRANCH]);
    tips.set(commonDirectory, 'branches' in answer ? answer.branches[0]?.tip : undefined);
  }
  return tips.get(commonDirectory);
}

/** It costs a request only when someone has written, a sweep has ended, or the last reading is old. */
async function lookAtFeedback(
  place: Workplace,
  pull: Pull,
  earlier: FeedbackState | null,
): Promise<FeedbackState> {
  const files = sweepFiles(place.disk, place.repository);
  // GitHub need not mark a pull request as updated when a thread is resolved or reopened.
  const quarterHour = Math.floor(place.clock.now() / 900_000);
  const stamp = [pull.stamp, place.disk.stat(files.settled.path)?.modifiedMs, quarterHour].join(' ');
  if (earlier?.stamp === stamp) return earlier;
  const { id, number, url, host, repository } = pull;
  const base = { repository, ref: pull.baseBranch, oid: pull.baseTip ?? pull.head };
  const head = { repository, ref: pull.branch, oid: pull.head };
  const snapshot = await readFeedback(place, { id, number, url, host, base, head });
  const standings = findStandings(snapshot, readMemory({ files }));
  const items = listItems(snapshot);
  const standing = (wanted: string): Item[] => items.filter((item) => standings.get(item.id) === wanted);
  const nodeOf = ({ kind, node }: Item): { url: string; author: { login: string } | null } =>
    kind === 'thread' ? (node.comments.at(-1) ?? { url, author: null }) : node;
  const resolved = new Set(snapshot.reviewThreads.flatMap((thread) => (thread.isResolved ? thread.id : [])));
  const isOpen = (item: Item): boolean => item.kind !== 'thread_comment' || !resolved.has(item.threadId);
  const unsettled = standing('unsettled').filter(
    // A thread is named by its new comments, unless it has only been reopened.
    ({ kind, node }) =>
      kind !== 'thread' || !node.comments.some((each) => standings.get(each.id) === 'unsettled'),
  );
  return {
    stamp,
    unsettled: unsettled.map((item) => ({
      digest: `${digestOf(item)}${item.kind === 'thread' ? ` ${item.node.comments.length}` : ''}`,
      author: nodeOf(item).author?.login ?? 'a deleted user',
      url: nodeOf(item).url,
    })),
    blocked: [
      ...new Set(
        standing('blocked')
          .filter(isOpen)
          .map((item) => nodeOf(item).url),
      ),
    ],
    withheld: standing('muted').flatMap((item) =>
      item.kind !== 'thread' && !item.node.isMinimized && isOpen(item) ? item.node.url : [],
    ),
  };
}
