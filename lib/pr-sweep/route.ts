import { Refusal } from '../system/errors.ts';
import {
  findOpenPullRequests,
  type PullRequestAddress,
  parsePullRequestUrl,
} from '../system/github-pulls.ts';
import { type Local, lookAgain, lookAt, lookLocally, requireCaughtUp, type Sighting } from './authority.ts';
import { collectFeedback } from './collect.ts';
import { type Desk, Detour, NEW_INVOCATION, openJournal } from './desk.ts';
import { countPublication, enterInvocation, type GoAhead } from './invocation.ts';
import type { Result } from './perform.ts';
import { findUnsettled } from './settled.ts';
import { assessStanding } from './standing.ts';
import { issueTicket } from './ticket.ts';

const MESSAGES = {
  start: 'start: there is feedback to work through',
  resume: 'resume: this worktree has an open sweep',
  idle: 'idle: all feedback is settled',
};

/** Looks at Git and GitHub afresh and says what to do. It changes only the invocation. */
export async function route(desk: Desk, url: string | undefined, goAhead: GoAhead): Promise<Result> {
  const record = openJournal(desk)?.state;
  const given = url ?? (record ? undefined : desk.owner?.pr);
  const named = given === undefined ? undefined : addressOf(given);
  const seen = record ? await lookAgain(desk, record, named) : await discover(desk, named);
  if (record) await assessStanding(desk, record, seen);
  const unsettled = await countUnsettled(desk, seen, record !== undefined);

  const { authority, pull } = seen;
  const invocation = enterInvocation(desk, seen, goAhead);
  countPublication(invocation, authority.head.oid);
  const action = record ? 'resume' : unsettled === 0 ? 'idle' : 'start';
  const isRepeat =
    action === 'start' && invocation.state.completed.some((key) => key.entryHead === authority.head.oid);
  const ticket = action === 'idle' || isRepeat ? null : issueTicket(desk, action, authority);
  invocation.store({ ticket });
  if (isRepeat) {
    const reason = `a sweep from ${authority.head.oid} has already been completed, and feedback is still unsettled (${unsettled})`;
    throw new Detour('no-progress', reason, 'person', NEW_INVOCATION);
  }
  const readiness = {
    draft: pull.isDraft,
    mergeable: pull.mergeable,
    reviewDecision: pull.reviewDecision,
    unsettled,
  };
  return {
    message: MESSAGES[action],
    next: ticket && { run: `${action} --ticket ${ticket.token}` },
    extra: { pullRequestUrl: authority.url, route: { action, ticket: ticket?.token ?? null, readiness } },
  };
}

export function addressOf(url: string): PullRequestAddress {
  const address = parsePullRequestUrl(url);
  if (address) return address;
  const reason = `${JSON.stringify(url)} is not of the form https://HOST/OWNER/NAME/pull/NUMBER`;
  throw new Refusal('bad-pull-request-url', reason, 'usage');
}

async function discover(desk: Desk, named: PullRequestAddress | undefined): Promise<Sighting> {
  const local = await lookLocally(desk);
  const seen = await lookAt(desk, local, named ?? (await findOnly(desk, local)));
  requireCaughtUp(seen.authority);
  return seen;
}

async function findOnly(desk: Desk, { destination: { target } }: Local): Promise<PullRequestAddress> {
  const [only, another] = await findOpenPullRequests(desk, target, target.ref);
  const branch = `${target.repository}:${target.ref}`;
  if (only === undefined) {
    const hint =
      'if the branch has another name there, set its upstream and git config push.default upstream';
    throw new Refusal('no-pull-request', `no open pull request comes from ${branch}; ${hint}`);
  }
  if (another === undefined) return only;
  const reason = `more than one open pull request comes from ${branch}`;
  throw new Detour('many-pull-requests', reason, 'refused', { run: 'route --pr <url>' });
}

/** Feedback that has outgrown the limit must not keep an open sweep from publishing its work. */
async function countUnsettled(desk: Desk, { authority }: Sighting, isOpen: boolean): Promise<number | null> {
  try {
    return findUnsettled(desk, await collectFeedback(desk, authority)).length;
  } catch (error) {
    if (isOpen && error instanceof Refusal && error.code === 'feedback-too-large') return null;
    throw error;
  }
}
