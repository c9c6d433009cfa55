// What kind of error ended a turn. Each agent passes on its provider's status and words, under a name of its own.
import type { Ending } from './events.ts';

/** The first that matches decides: a conversation that is too long is a bad request too. */
const TROUBLES: readonly (readonly [Ending['trouble'], RegExp])[] = [
  [
    'context-full',
    /(prompt|input) is too long|context[ _.]?(length|window|overflow)|maximum (context|prompt length)|input token count.* exceeds/i,
  ],
  ['provider', /^(408|429|5\d\d)\b/m],
  [
    'signed-out',
    /^401\b|authenticat|auth_?error|unauthori[sz]ed|invalid.{0,10}api.key|no api key|\/login|token .{0,20}(expired|revoked)/im,
  ],
  [
    'provider',
    /(rate|usage)[ _.]?limit|overloaded|server_?error|unavailable|connection|network|socket|fetch failed|terminated|timed out|timeout|stream/i,
  ],
];

/** `code` is the agent's name for the error, or the HTTP status. */
export function failure(text: string | undefined, code: string | undefined, nowMs?: number): Ending {
  const shown = `${code ?? ''}\n${text ?? ''}`;
  const [trouble] = TROUBLES.find(([, pattern]) => pattern.test(shown)) ?? [];
  const waitMs = statedWaitMs(shown);
  return {
    why: 'error',
    text,
    code,
    ...(trouble && { trouble }),
    ...(nowMs && waitMs && { resetMs: nowMs + waitMs }),
  };
}

function statedWaitMs(text: string): number {
  const [, ms, minutes] = /retry-after-ms=(\d+)|try again in ~(\d+) min/i.exec(text) ?? [];
  return Number(ms ?? Number(minutes) * 60_000) || 0;
}
