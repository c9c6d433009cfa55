// A ticket carries what `route` saw to `start` or `resume`, once.
import type { Journal } from '../custody/record.ts';
import { randomToken } from '../system/system.ts';
import { sha256 } from '../system/text.ts';
import { linkageOf } from './authority.ts';
import { type Desk, Detour, ROUTE } from './desk.ts';
import type { Invocation, Ticket } from './invocation.schema.ts';
import type { Authority } from './record.schema.ts';

export function issueTicket(desk: Desk, action: Ticket['action'], authority: Authority): Ticket {
  return {
    token: randomToken(desk, 12),
    action,
    pullRequestUrl: authority.url,
    authority: digestOf(authority),
  };
}

/** Uses the ticket up, whatever comes of the command. */
export function redeemTicket(
  invocation: Journal<Invocation>,
  action: Ticket['action'],
  token: string,
): Ticket {
  const { ticket } = invocation.state;
  if (ticket?.token !== token) throw badTicket('it is used, or is not the latest that route issued');
  if (ticket.action !== action) throw badTicket(`it is for ${ticket.action}, not ${action}`);
  invocation.store({ ticket: null });
  return ticket;
}

export function requireAsRouted(ticket: Ticket, authority: Authority): void {
  if (ticket.authority !== digestOf(authority))
    throw badTicket('the pull request or its branch has changed since route issued it');
}

export function badTicket(reason: string): Detour {
  return new Detour(
    'bad-ticket',
    `the ticket is refused: ${reason}; the sweep was not changed`,
    'refused',
    ROUTE,
  );
}

function digestOf(authority: Authority): string {
  return sha256(JSON.stringify([linkageOf(authority), authority.head.oid, authority.target.remoteOid]));
}
