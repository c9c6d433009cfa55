// GitHub's GraphQL API, through the user's own `gh`.
import { Refusal } from './errors.ts';
import { describeFailure, type Outcome, type RunOptions } from './programs.ts';
import type { System } from './system.ts';
import { parseJson } from './text.ts';

export type GitHubSystem = Pick<System, 'programs' | 'clock'>;

interface Request {
  readonly host: string;
  readonly query: string;
  readonly variables: Readonly<Record<string, string | number | null>>;
}

/** `blocked` is known to have changed nothing, and may be tried again. `unknown` may have taken effect. */
export type Mutation<T> =
  | { readonly state: 'applied'; readonly payload: T }
  | { readonly state: 'blocked' | 'unknown'; readonly refusal: Refusal; readonly payload: T | null };

interface Failure {
  /** After `unavailable` and `failed`, nobody knows whether GitHub acted on the request. */
  readonly cause:
    | 'no-gh'
    | 'unauthorized'
    | 'forbidden'
    | 'not-found'
    | 'refused'
    | 'rate-limit'
    | 'unavailable'
    | 'failed';
  readonly reason: string;
  readonly retryAt?: number;
}

export class RateLimited extends Refusal {
  constructor(
    message: string,
    readonly retryAt: number,
  ) {
    super('github-rate-limit', message);
  }
}

interface Response {
  /** It can be there beside a failure, in part. */
  readonly data?: object | null;
  readonly failure?: Failure;
}

interface Body {
  readonly data?: object | null;
  readonly errors?: readonly { readonly type?: string; readonly message?: string }[];
  readonly message?: string;
}

const NOT_LOGGED_IN = 4;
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
  const { data, failure } = await read(system, request);
  if (failure) throw refusalFor(failure);
  return data as T;
}

/** For a query about several things: one that is gone, or is not ours to see, is null and fails no other. */
export async function queryGitHubInPart<T>(
  system: GitHubSystem,
  request: Request,
): Promise<{ readonly [Name in keyof T]: T[Name] | null }> {
  const { data, failure } = await read(system, request);
  if (failure && !(data && ['not-found', 'forbidden'].includes(failure.cause))) throw refusalFor(failure);
  return data as T;
}

/** The log of a job of GitHub Actions. Undefined if it cannot be had. */
export async function readJobLog(
  { programs }: GitHubSystem,
  host: string,
  repository: string,
  job: number,
): Promise<string | undefined> {
  const args = ['api', '--hostname', host, `repos/${repository}/actions/jobs/${job}/logs`];
  // A new gh prints no coloured log without this flag, and an old one rejects the flag before it sends anything.
  for (const flags of [['--allow-escape-sequences'], []]) {
    const outcome = await programs.run('gh', [...args, ...flags], {
      timeoutMs: TIMEOUT_MS,
      env: ENVIRONMENT,
    });
    if (outcome.exitCode === 0) return outcome.stdout;
  }
  return undefined;
}

async function read(system: GitHubSystem, request: Request): Promise<Response> {
  for (let tries = 0; ; tries++) {
    const response = await send(system, request);
    const delay = response.failure?.cause === 'unavailable' ? RETRY_DELAYS_MS[tries] : undefined;
    if (delay === undefined) return response;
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
  const refusal = new Refusal('github-outcome-unknown', why.reason);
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

function refusalFor({ cause, reason, retryAt }: Failure): Refusal {
  return retryAt === undefined ? new Refusal(`github-${cause}`, reason) : new RateLimited(reason, retryAt);
}

/** Reads what `gh` printed: a status line, headers, a blank line and the body. */
function readResponse(host: string, outcome: Outcome, now: number): Response {
  if (outcome.end === 'not-started')
    return { failure: { cause: 'no-gh', reason: describeFailure('gh', outcome) } };
  if (outcome.exitCode === NOT_LOGGED_IN) return { failure: unauthorized(host) };
  const [, status, headers = '', text = ''] =
    /^HTTP\/\S+ (\d{3})(.*?)\r?\n\r?\n(.*)$/s.exec(outcome.stdout) ?? [];
  const body: Body | undefined = parseJson(text);
  if (status === undefined || (status === '200' && body === undefined)) {
    const reason = `no whole answer came from ${host}: ${describeFailure('gh', { ...outcome, stdout: '' })}`;
    return { failure: { cause: 'unavailable', reason } };
  }
  if (status === '200' && body?.data && !body.errors?.length) return { data: body.data };
  return { data: body?.data, failure: classify(host, Number(status), headers, body ?? {}, now) };
}

function classify(host: string, status: number, headers: string, body: Body, now: number): Failure {
  const errors = Array.isArray(body.errors) ? body.errors : [];
  const said = [body, ...errors].flatMap(({ message }) => message ?? []).join('; ');
  const reason = `${host} answered ${status}: ${said.slice(0, 500) || 'no reason given'}`;
  const areAll = (...types: string[]): boolean =>
    errors.length > 0 && errors.every(({ type }) => types.includes(type ?? ''));

  if (status >= 500) return { cause: 'unavailable', reason };
  if (status === 401) return unauthorized(host);
  const isLimit = errors.some(({ type }) => type === 'RATE_LIMITED' || type === 'RATE_LIMIT');
  if (isLimit || status === 429 || /secondary rate limit|API rate limit|submitted too quickly/i.test(said)) {
    const retryAt = retryTime(headers, now);
    const when = new Date(retryAt).toISOString().replace(/\.\d+Z$/, 'Z');
    return { cause: 'rate-limit', reason: `${reason}; try again at ${when}`, retryAt };
  }
  if (areAll('NOT_FOUND')) return { cause: 'not-found', reason };
  const denials = ['NOT_FOUND', 'FORBIDDEN', 'INSUFFICIENT_SCOPES'];
  if (status === 403 || areAll(...denials)) return { cause: 'forbidden', reason };
  const isRefusal = [400, 404, 410, 422].includes(status) || areAll(...denials, 'UNPROCESSABLE');
  return { cause: isRefusal ? 'refused' : 'failed', reason };
}

function unauthorized(host: string): Failure {
  return {
    cause: 'unauthorized',
    reason: `gh has no valid login for ${host}; run gh auth login --hostname ${host}`,
  };
}

function retryTime(headers: string, now: number): number {
  const seconds = (name: string): string | undefined =>
    new RegExp(`^${name}: *(\\d{1,11})\\s*$`, 'im').exec(headers)?.[1];
  const after = seconds('retry-after');
  // Every answer says when the hourly limit resets, which is beside the point unless that one is used up.
  const reset = seconds('x-ratelimit-remaining') === '0' ? seconds('x-ratelimit-reset') : undefined;
  return after === undefined && reset !== undefined ? Number(reset) * 1000 : now + Number(after ?? 60) * 1000;
}
