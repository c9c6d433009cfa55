// A stand-in for GitHub on a Unix socket, for the real gh. With `env`, gh can reach nothing else.
import { once } from 'node:events';
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { GitHubModel } from './github-model.ts';
import { scratchDirectory } from './scratch.ts';

const ghDirectory = process.env.PATH?.split(':').find((directory) => existsSync(join(directory, 'gh')));
if (!ghDirectory && process.env.CI) throw new Error('gh is not installed, and CI skips no test');

/** Options for each test that runs gh. */

/** Answers for `intercept`. Each gets a function that carries the request out and gives its answer. */
export const FAULTS = {
  dropRequest: () => undefined,
  dropResponse: (execute) => void execute(),
  badGateway: () => ({ status: 502, body: '<html>Bad gateway</html>' }),
  timeoutAfterEffect: (execute) => execute() && { status: 504, body: '<html>Timeout</html>' },
  badToken: () => ({ status: 401, body: { message: 'Bad credentials' } }),
  forbidden: () => ({ body: { data: null, errors: [{ type: 'FORBIDDEN', message: 'Not accessible' }] } }),
  unprocessable: () => ({
    body: { data: null, errors: [{ type: 'UNPROCESSABLE', message: 'Thread is locked' }] },
  }),
  missingScopes: () => ({
    body: { errors: [{ type: 'INSUFFICIENT_SCOPES', message: 'The token lacks a scope' }] },
  }),
  tooQuick: () => ({
    headers: { 'x-ratelimit-remaining': '4990', 'x-ratelimit-reset': '1893456000' },
    body: { data: null, errors: [{ type: 'UNPROCESSABLE', message: 'was submitted too quickly' }] },
  }),
  primaryLimit: () => ({
    headers: { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '1893456000' },
    body: { errors: [{ type: 'RATE_LIMITED', message: 'API rate limit exceeded' }] },
  }),
  secondaryLimit: () => ({
    status: 403,
    headers: { 'retry-after': '30' },
    body: { message: 'You have exceeded a secondary rate limit' },
  }),
  partialError: (execute) => ({ body: { ...execute().body, errors: [{ message: 'Something went wrong' }] } }),
};

export class GitHub extends GitHubModel {
  /** Each request that arrived, as `{ query, variables }`. */
  requests: any[] = [];
  /** Add it to a scratch environment. */
  env: Record<string, string> = {};
  #rules: any[] = [];

  /** Has `answer` handle the next `times` requests whose query matches, after letting `skip` of them by. */
  intercept(pattern, answer, { times = 1, skip = 0 } = {}) {
    this.#rules.push({ pattern, answer, times, skip });
  }

  /** `{ status, headers, body }`, or undefined for a connection that is to be cut. */
  async answer(request) {
    this.requests.push(request);
    const execute = () => ({ body: this.execute(request) });
    const rule = this.#rules.find(({ pattern, times }) => times > 0 && pattern.test(request.query));
    if (rule === undefined || rule.skip-- > 0) return execute();
    rule.times--;
    return rule.answer(execute, request);
  }
}

/**
 * Serves pull request 7, from `branch` into `base`. Give a clone the remote `remoteUrl`: `env` has Git
 * send that to the bare repository.
 */
export async function startGitHub(
  t,
  bare,
  { repository = 'acme/app', branch = 'topic', base = 'main' } = {},
) {
  const host = 'github.localhost';
  const remoteUrl = `https://${host}/${repository}.git`;
  const github = new GitHub(bare, { host, repository, branch, base });
  const server = createServer(async (request, response) => {
    const job = /\/actions\/jobs\/(\d+)\/logs$/.exec(request.url!)?.[1];
    if (job) return void response.writeHead(302, { location: `/stored-logs/${job}` }).end();
    const log = github.logs[Number(/^\/stored-logs\/(\d+)$/.exec(request.url!)?.[1])];
    if (log !== undefined) return void response.writeHead(200, { 'content-type': 'text/plain' }).end(log);
    // A gh that is killed can leave half a request.
    const asked = await json(request).catch(() => undefined);
    const answer = asked && (await github.answer(asked));
    if (answer === undefined) return void request.socket.destroy();
    const { status = 200, headers = {}, body } = answer;
    const isText = typeof body === 'string';
    response.writeHead(status, { 'content-type': isText ? 'text/html' : 'application/json', ...headers });
    response.end(isText ? body : JSON.stringify(body));
  });
  t.after(() => server.close().closeAllConnections());

  const directory = scratchDirectory(t);
  const [socket, config] = [join(directory, 'socket'), join(directory, 'gh')];
  await once(server.listen(socket), 'listening');
  mkdirSync(config);
  writeFileSync(join(config, 'config.yml'), `version: "1"\nhttp_unix_socket: ${socket}\n`);
  // Only gh is taken from the developer's PATH.
  mkdirSync(join(directory, 'bin'));
  if (ghDirectory) symlinkSync(join(ghDirectory, 'gh'), join(directory, 'bin/gh'));
  github.env = {
    PATH: `${join(directory, 'bin')}:/usr/bin:/bin`,
    GH_CONFIG_DIR: config,
    GH_TOKEN: 'dummy',
    GH_TELEMETRY: 'false',
    DO_NOT_TRACK: '1',
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: `url.${bare}.insteadOf`,
    GIT_CONFIG_VALUE_0: remoteUrl,
  };
  return Object.assign(github, { host, repository, remoteUrl });
}
