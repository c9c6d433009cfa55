// `route` says whether there is anything to do, and `start` begins a sweep on its word.
import {
  findOpenPullRequests,
  type PullRequestAddress,
  parsePullRequestUrl,
} from '../system/github-pulls.ts';
import { randomToken } from '../system/system.ts';
import {
  badTicket,
  countPublication,
  enterInvocation,
  type GoAhead,
  issueTicket,
  redeemTicket,
  requireAsRouted,
} from './invocation.ts';
import {
  type Destination,
  lookAgain,
  lookAt,
  lookLocally,
  type PullRequestView,
  requireCaughtUp,
} from './pull-request.ts';
import type { Feedback, Invocation, PullRequestLink, RouteTicket, SweepRecord } from './record.schema.ts';
import { freeze } from './record.ts';
import { NEW_INVOCATION, SweepRefusal } from './refusal.ts';
import { accountForRemote } from './resume.ts';
import { requireClean } from './scope.ts';
import { digestOfUnsettled, findStandings } from './standing.ts';
import {
  findSweep,
  readFeedback,
  readMemory,
  type SweepPlace,
  type VerbResult,
  worktreeOf,
} from './sweep.ts';

const MESSAGES = {
  start: 'start: there is feedback to work through',
  resume: 'resume: this worktree has an open sweep',
  idle: 'idle: all feedback is settled',
  blocked: 'idle: what is left waits for a person, who can take it up again with --new',
};
// A bot that answers every reply would otherwise keep a sweep going for ever.
const MAX_SWEEPS_FROM_ONE_HEAD = 5;

/** Looks at Git and GitHub afresh and says what to do. It changes only the invocation. */
export async function route(
  place: SweepPlace,
  url: string | undefined,
  goAhead: GoAhead,
): Promise<VerbResult> {
  const sweep = findSweep(place);
  const given = url ?? (sweep ? undefined : place.owner?.pr);
  const named = given === undefined ? undefined : addressOf(given);
  const seen = sweep ? await lookAgain(sweep, named) : await discover(place, named);
  if (sweep) await accountForRemote(sweep, seen);
  const feedback = await readFeedback(place, seen.authority).catch((error: unknown) => {
    // Feedback that has outgrown the limit must not keep an open sweep from publishing its work.
    if (sweep && error instanceof SweepRefusal && error.code === 'feedback-too-large') return null;
    throw error;
  });

  const { authority, pull } = seen;
  const invocation = enterInvocation(place, seen, goAhead);
  countPublication(invocation, authority.head.oid);
  const memory = readMemory(place);
  const standings = feedback && [...findStandings(feedback, memory).values()];
  const unsettled = standings?.filter((standing) => standing === 'unsettled').length ?? null;
  const action = sweep ? 'resume' : unsettled === 0 ? 'idle' : 'start';
  const objection =
    action === 'start' && feedback
      ? whyNoProgress(invocation.state, authority.head.oid, digestOfUnsettled(feedback, memory))
      : undefined;
  const ticket = action === 'idle' || objection ? null : issueTicket(place, action, authority);
  invocation.store({ ticket });
  if (objection) throw new SweepRefusal('no-progress', objection, { next: NEW_INVOCATION });
  const { isDraft: draft, mergeable, reviewDecision } = pull;
  const readiness = { draft, mergeable, reviewDecision, unsettled };
  return {
    message: MESSAGES[action === 'idle' && standings?.includes('blocked') ? 'blocked' : action],
    next: ticket && { verb: ticket.action, args: `--ticket ${ticket.token}` },
    extra: { pullRequestUrl: authority.url, route: { action, ticket: ticket?.token ?? null, readiness } },
  };
}

/** A new commit is progress, and so is new feedback. */
function whyNoProgress({ completed }: Invocation, head: string, unsettled: string): string | undefined {
  const earlier = completed.filter(({ entryHead }) => entryHead === head);
  if (earlier.some((key) => key.unsettled === unsettled))
    return `a sweep from ${head} has already dealt with this very feedback, and it is unsettled again`;
  if (earlier.length < MAX_SWEEPS_FROM_ONE_HEAD) return undefined;
  return `feedback keeps coming, and ${earlier.length} sweeps from ${head} have changed no code`;
}

function addressOf(url: string): PullRequestAddress {
  const address = parsePullRequestUrl(url);
  if (address) return address;
  const reason = `${JSON.stringify(url)} is not of the form https://HOST/OWNER/NAME/pull/NUMBER`;
  throw new SweepRefusal('bad-pull-request-url', reason);
}

async function discover(place: SweepPlace, named: PullRequestAddress | undefined): Promise<PullRequestView> {
  const local = await lookLocally(place);
  const seen = await lookAt(place, local, named ?? (await findOnly(place, local.destination)));
  requireCaughtUp(seen.authority);
  return seen;
}

async function findOnly(place: SweepPlace, { target }: Destination): Promise<PullRequestAddress> {
  const [only, another] = await findOpenPullRequests(place, target, target.ref);
  const branch = `${target.repository}:${target.ref}`;
  if (only === undefined) {
    const hint =
      'if the branch has another name there, set its upstream and git config push.default upstream';
    throw new SweepRefusal('no-pull-request', `no open pull request comes from ${branch}; ${hint}`);
  }
  if (another === undefined) return only;
  const reason = `more than one open pull request comes from ${branch}`;
  throw new SweepRefusal('many-pull-requests', reason, { next: { verb: 'route', args: '--pr <url>' } });
}

/** Freezes the feedback at a clean HEAD that is also the pull request's head and the remote's. */
export async function start(place: SweepPlace, token: string): Promise<VerbResult> {
  if (findSweep(place)) throw badTicket('this worktree already has an open sweep');
  const ticket = redeemTicket(place, 'start', token);
  const authority = await confirmStart(place, ticket);
  const snapshot = await readFeedback(place, authority);
  await confirmStart(place, ticket);
  const record = firstRecord(place, authority, snapshot);
  place.files.record.write(record);
  place.admit(record.runId);
  return { message: 'Started a sweep, and froze the feedback.' };
}

async function confirmStart(place: SweepPlace, ticket: RouteTicket): Promise<PullRequestLink> {
  const address = addressOf(ticket.pullRequestUrl);
  const { authority, worktree } = await lookAt(place, await lookLocally(place), address);
  requireAsRouted(ticket, authority);
  requireClean(worktree, authority.head.oid);
  return authority;
}

function firstRecord(place: SweepPlace, authority: PullRequestLink, snapshot: Feedback): SweepRecord {
  return {
    version: 3,
    workflow: 'fm-pr-sweep',
    worktree: worktreeOf(place.repository),
    epoch: 1,
    runId: randomToken(place, 16),
    phase: 'triage',
    authority,
    original: { head: authority.head.oid, lease: authority.target.remoteOid },
    feedback: freeze(snapshot, 1),
    ledger: null,
    ownedPaths: [],
    pendingScope: null,
    validation: null,
    publicationHead: null,
    unsettledAtStart: digestOfUnsettled(snapshot, readMemory(place)),
    projection: null,
    attempts: {
      commit: null,
      push: { state: 'none', head: null },
      resolutions: [],
      finalize: { state: 'none', checks: [] },
    },
  };
}
