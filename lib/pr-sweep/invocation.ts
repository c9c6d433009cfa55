// One go-ahead and its limits. It outlives each sweep, so that a loop of sweeps comes to an end.
import { ToolSettings } from '../branch/settings.ts';
import type { Budget } from '../custody/budget.ts';
import { Journal } from '../custody/record.ts';
import type { GitConfig } from '../system/git.ts';
import { randomToken } from '../system/system.ts';
import { sha256 } from '../system/text.ts';
import { linkageOf, type PullRequestView } from './pull-request.ts';
import type { Invocation, PullRequestLink, RouteTicket } from './record.schema.ts';
import { ROUTE, SweepRefusal } from './refusal.ts';
import type { SweepPlace } from './sweep.ts';

type TicketAction = RouteTicket['action'];

export interface GoAhead {
  readonly isNew: boolean;
  readonly safeRepeat: boolean;
}

/** Continues this pull request's invocation, unless it has none or a new one is asked for. */
export function enterInvocation(
  place: SweepPlace,
  seen: PullRequestView,
  { isNew, safeRepeat }: GoAhead,
): Journal<Invocation> {
  const earlier = Journal.resume(place.files.invocation);
  if (earlier?.state.pullRequestId === seen.authority.id && !isNew) return earlier;
  const unknownRuns = earlier?.state.executed.filter(({ outcome }) => outcome === 'unknown') ?? [];
  return Journal.begin(place.files.invocation, {
    version: 1,
    id: randomToken(place, 12),
    pullRequestId: seen.authority.id,
    limits: readLimits(seen.config),
    safeRepeat,
    ticket: null,
    openingHead: seen.authority.target.remoteOid,
    publishedHeads: [],
    frozenChecks: null,
    executed: unknownRuns.map((run) => ({ ...run, inherited: true })),
    completed: [],
  });
}

export function currentInvocation({ files }: SweepPlace): Journal<Invocation> {
  const invocation = Journal.resume(files.invocation);
  if (invocation) return invocation;
  throw new SweepRefusal('no-invocation', 'nothing has been routed in this worktree yet', { next: ROUTE });
}

export function budgetsOf(invocation: Invocation): Record<'publications' | 'repairs', Budget> {
  const { limits, publishedHeads, executed } = invocation;
  const failures = executed.filter(({ outcome, inherited }) => outcome !== 'passed' && !inherited);
  return {
    publications: { used: publishedHeads.length, limit: limits.maxPublicationCycles },
    repairs: { used: failures.length, limit: limits.maxRepairAttempts },
  };
}

/** Each head that the branch is seen to move to costs one publication, whoever pushed it. */
export function countPublication(invocation: Journal<Invocation>, head: string): void {
  const { openingHead, publishedHeads } = invocation.state;
  if (head !== openingHead && !publishedHeads.includes(head))
    invocation.store({ publishedHeads: [...publishedHeads, head] });
}

function readLimits(config: GitConfig): Invocation['limits'] {
  const settings = new ToolSettings<keyof Invocation['limits']>(config, 'fm-pr-sweep');
  return {
    maxPublicationCycles: settings.count('maxPublicationCycles', 3, 1, 9999),
    maxRepairAttempts: settings.count('maxRepairAttempts', 3, 1, 9999),
    checkTimeoutMinutes: settings.amount('checkTimeoutMinutes', 10, 10_000),
  };
}

/** A ticket carries what `route` saw to `start` or `resume`, once. */
export function issueTicket(place: SweepPlace, action: TicketAction, link: PullRequestLink): RouteTicket {
  return { token: randomToken(place, 12), action, pullRequestUrl: link.url, authority: digestOfLink(link) };
}

/** Uses the ticket up, whatever comes of the command. */
export function redeemTicket(place: SweepPlace, action: TicketAction, token: string): RouteTicket {
  const invocation = currentInvocation(place);
  const { ticket } = invocation.state;
  if (ticket?.token !== token) throw badTicket('it is used, or is not the latest that route issued');
  if (ticket.action !== action) throw badTicket(`it is for ${ticket.action}, not ${action}`);
  invocation.store({ ticket: null });
  return ticket;
}

export function requireAsRouted(ticket: RouteTicket, authority: PullRequestLink): void {
  if (ticket.authority !== digestOfLink(authority))
    throw badTicket('the pull request or its branch has changed since route issued it');
}

export function badTicket(reason: string): SweepRefusal {
  const message = `the ticket is refused: ${reason}; the sweep was not changed`;
  return new SweepRefusal('bad-ticket', message, { next: ROUTE });
}

function digestOfLink(authority: PullRequestLink): string {
  return sha256(JSON.stringify([linkageOf(authority), authority.head.oid, authority.target.remoteOid]));
}
