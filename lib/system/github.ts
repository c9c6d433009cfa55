// GitHub's GraphQL API, through the user's own `gh`.
import { Refusal } from './errors.ts';
import { type Failure, type Response, readResponse } from './github-response.ts';
import type { RunOptions } from './programs.ts';
import type { System } from './system.ts';

export type GitHubSystem = Pick<System, 'programs' | 'clock'>;

export interface Request {
  readonly host: string;
  readonly query: string;
  readonly variables: Readonly<Record<string, string | number | null>>;
}

/** `blocked` is known to have changed nothing, and may be tried again. `unknown` may have taken effect. */
export type Mutation<T> =
  | { readonly state: 'applied'; readonly payload: T }
  | { readonly state: 'blocked' | 'unknown'; readonly refusal: Refusal; readonly payload: T | null };

const TIMEOUT_MS = 60_000;
const RETRY_DELAYS_MS = [250, 1000];

// Whatever would make gh decorate its output, ask a question or look for a newer gh.
const ENVIRONMENT = {
  CLICOLOR_FORCE: undefined,
  DEBUG: undefined,
  GH_DEBUG: undefined,
  GH_FORCE_TTY: undefined,
  GH_NO_UPDATE_NOTIFIER: '1',
  GH_PROMPT_DISABLED: '1',
  NO_COLOR: '1',
};

/** The `data` of a query. Any error fails it whole; a 5xx or a lost connection gets three tries. */
export async function queryGitHub<T>(system: GitHubSystem, request: Request): Promise<T> {
  for (let tries = 0; ; tries++) {
    const { data, failure } = await send(system, request);
    if (failure === undefined) return data as T;
    const delay = failure.cause === 'unavailable' ? RETRY_DELAYS_MS[tries] : undefined;
    if (delay === undefined) throw refusalFor(failure);
    await system.clock.sleep(delay);
  }
}

/** Sends a mutation of one field, exactly once, and gives that field's payload. Journal it first. */
export async function mutateGitHub<T>(
  system: GitHubSystem,
  request: Request,
  onGroup?: RunOptions['onGroup'],
): Promise<Mutation<T>> {
  const { data, failure } = await send(system, request, onGroup);
  const [payload = null] = Object.values(data ?? {});
  if (failure === undefined && payload !== null) return { state: 'applied', payload: payload as T };
  const why = failure ?? { cause: 'failed', reason: `${request.host} answered with no result` };
  const wasTurnedAway = payload === null && why.cause !== 'unavailable' && why.cause !== 'failed';
  if (wasTurnedAway) return { state: 'blocked', refusal: refusalFor(why), payload };
  const refusal = new Refusal('github-outcome-unknown', why.reason, 'person');
  return { state: 'unknown', refusal, payload: payload as T | null };
}

async function send(
  { programs, clock }: GitHubSystem,
  { host, query, variables }: Request,
  onGroup?: RunOptions['onGroup'],
): Promise<Response> {
  const outcome = await programs.run(
    'gh',
    ['api', 'graphql', '--hostname', host, '--include', '--input', '-'],
    {
      timeoutMs: TIMEOUT_MS,
      env: ENVIRONMENT,
      input: JSON.stringify({ query, variables }),
      onGroup,
    },
  );
  return readResponse(host, outcome, clock.now());
}

function refusalFor({ cause, reason }: Failure): Refusal {
  const needsPerson = cause === 'no-gh' || cause === 'unauthorized' || cause === 'forbidden';
  const kind = cause === 'not-found' ? 'refused' : needsPerson ? 'person' : 'later';
  return new Refusal(`github-${cause}`, reason, kind);
}
