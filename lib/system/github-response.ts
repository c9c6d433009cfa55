// Reads what `gh api graphql --include` printed: a status line, headers, a blank line and the body.
import { describeFailure, type Outcome } from './programs.ts';
import { parseJson } from './text.ts';

export interface Failure {
  /** After `unavailable` and `failed`, nobody knows whether GitHub acted on the request. */
  readonly cause:
    | 'no-gh'
    | 'unauthorized'
    | 'forbidden'
    | 'not-found'
    | 'rate-limit'
    | 'unavailable'
    | 'failed';
  readonly reason: string;
}

export interface Response {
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

export function readResponse(host: string, outcome: Outcome, now: number): Response {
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
  if (isLimit || status === 429 || /secondary rate limit|API rate limit/i.test(said)) {
    const retryAt = new Date(retryTime(headers, now)).toISOString().replace(/\.\d+Z$/, 'Z');
    return { cause: 'rate-limit', reason: `the rate limit of ${host} is reached; try again at ${retryAt}` };
  }
  if (areAll('NOT_FOUND')) return { cause: 'not-found', reason };
  return { cause: status === 403 || areAll('FORBIDDEN', 'NOT_FOUND') ? 'forbidden' : 'failed', reason };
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
  const [after, reset] = [seconds('retry-after'), seconds('x-ratelimit-reset')];
  return after === undefined && reset !== undefined ? Number(reset) * 1000 : now + Number(after ?? 60) * 1000;
}
