import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { mutateGitHub, queryGitHub } from '../../lib/system/github.ts';
import {
  findOpenPullRequests,
  parsePullRequestUrl,
  parseRemoteUrl,
  readPullRequest,
  resolveRemoteUrl,
} from '../../lib/system/github-pulls.ts';
import { FAULTS, startGitHub } from '../support/github.ts';
import { scratchContext, scratchDirectory } from '../support/scratch.ts';

const NOW = Date.parse('2029-01-01T00:00:00Z');
const CLOSE = 'mutation($id:ID!){closePullRequest(input:{pullRequestId:$id}){pullRequest{state}}}';

async function setUp(t, env = {}) {
  const bare = scratchDirectory(t);
  mkdirSync(join(bare, 'refs/heads'), { recursive: true });
  writeFileSync(join(bare, 'refs/heads/main'), 'a'.repeat(40));
  writeFileSync(join(bare, 'refs/heads/topic'), 'b'.repeat(40));
  const github = await startGitHub(t, bare);
  const { programs, clock } = scratchContext(t, { ...github.env, ...env });
  const system = { programs, clock: { ...clock, now: () => NOW, sleep: async () => {} } };
  const { host, repository } = github;
  return {
    github,
    system,
    read: () => readPullRequest(system, { host, repository, number: 7 }),
    close: (id = 'PR_7') => mutateGitHub(system, { host, query: CLOSE, variables: { id } }) as Promise<any>,
  };
}

test('finds and reads the pull request of a branch, whatever gh is told to look like', async (t) => {
  const { github, system, read } = await setUp(t, {
    GH_FORCE_TTY: '80',
    CLICOLOR_FORCE: '1',
    GH_DEBUG: 'api',
  });
  const { host, repository } = github;
  assert.deepEqual(await findOpenPullRequests(system, { host, repository }, 'topic'), [
    { host, repository, number: 7 },
  ]);
  assert.deepEqual(await findOpenPullRequests(system, { host, repository }, 'main'), []);
  assert.equal((await read()).headRefOid, 'b'.repeat(40));
});

test('a read gets three tries on a 5xx or a lost connection', async (t) => {
  const { github, read } = await setUp(t);
  github.intercept(/./, FAULTS.badGateway);
  github.intercept(/./, FAULTS.dropResponse);
  assert.equal((await read()).id, 'PR_7');
  github.intercept(/./, FAULTS.badGateway, { times: 9 });
  await assert.rejects(read(), { code: 'github-unavailable', kind: 'later' });
  assert.equal(github.requests.length, 6);
});

test('a rate limit ends a read at once, with the time to try again', async (t) => {
  const { github, read } = await setUp(t);
  const bare = () => ({ body: { errors: [{ type: 'RATE_LIMIT', message: 'slow down' }] } });
  const cases = [
    [FAULTS.primaryLimit, /2030-01-01T00:00:00Z/],
    [FAULTS.secondaryLimit, /2029-01-01T00:00:30Z/],
    [bare, /2029-01-01T00:01:00Z/],
    [() => ({ ...FAULTS.secondaryLimit(), headers: FAULTS.tooQuick().headers }), /2029-01-01T00:01:00Z/],
    [FAULTS.tooQuick, /too quickly.*2029-01-01T00:01:00Z/],
  ];
  for (const [fault, message] of cases) {
    github.intercept(/./, fault);
    await assert.rejects(read(), { code: 'github-rate-limit', kind: 'later', message });
  }
  assert.equal(github.requests.length, cases.length);
  github.intercept(/./, (execute) => ({ ...execute(), headers: { 'x-ratelimit-remaining': '0' } }));
  assert.equal((await read()).id, 'PR_7');
});

test('an error beside partial data fails the read', async (t) => {
  const { github, read } = await setUp(t);
  github.intercept(/./, FAULTS.partialError);
  await assert.rejects(read(), { code: 'github-failed', message: /Something went wrong/ });
});

test('the stand-in enforces the schema and page sizes', async (t) => {
  const { github, system } = await setUp(t);
  const ask = (fields) =>
    queryGitHub(system, {
      host: github.host,
      query: `{node(id:"PR_7"){...on PullRequest{${fields}}}}`,
      variables: {},
    });
  await assert.rejects(ask('comments(first:101){nodes{id}}'), /between 1 and 100/);
  await assert.rejects(ask('nonsense'), /Cannot query field/);
});

test('a mutation is sent once, and is blocked only when GitHub turned it away', async (t) => {
  const { github, close } = await setUp(t);
  const expected = {
    badToken: 'blocked',
    forbidden: 'blocked',
    unprocessable: 'blocked',
    missingScopes: 'blocked',
    tooQuick: 'blocked',
    primaryLimit: 'blocked',
    secondaryLimit: 'blocked',
    dropRequest: 'unknown',
    dropResponse: 'unknown',
    badGateway: 'unknown',
    timeoutAfterEffect: 'unknown',
    partialError: 'unknown',
  };
  for (const [fault, state] of Object.entries(expected)) {
    github.intercept(/./, FAULTS[fault]);
    assert.equal((await close()).state, state, fault);
  }
  assert.equal(github.requests.length, Object.keys(expected).length);
  assert.equal((await close('PR_absent')).state, 'blocked');
  github.intercept(/./, (execute) => ({
    body: { ...execute().body, errors: [{ type: 'FORBIDDEN', message: 'no' }] },
  }));
  assert.equal((await close()).state, 'unknown');
  assert.deepEqual(await close(), { state: 'applied', payload: { pullRequest: { state: 'CLOSED' } } });
});

test('without a login or without gh, nothing is sent', async (t) => {
  for (const [env, code] of [
    [{ GH_TOKEN: undefined }, 'github-unauthorized'],
    [{ PATH: '/nonexistent' }, 'github-no-gh'],
  ]) {
    const { github, close } = await setUp(t, env);
    const { state, refusal } = await close();
    assert.deepEqual([state, refusal.code, github.requests], ['blocked', code, []]);
  }
});

test('reads remote and pull request URLs as people have them', () => {
  const hosted = { host: 'github.com', repository: 'Acme/app.js' };
  for (const url of [
    'https://github.com/Acme/app.js',
    'https://user:secret@GitHub.com/Acme/app.js.git/',
    'git@github.com:Acme/app.js.git',
    'ssh://git@ssh.github.com:443/Acme/app.js.git',
  ])
    assert.deepEqual(parseRemoteUrl(url), hosted, url);
  for (const url of ['/srv/app.git', '../acme/app', 'file:///acme/app', '-x:acme/app'])
    assert.equal(parseRemoteUrl(url), undefined, url);
  assert.deepEqual(parsePullRequestUrl(' https://github.com/Acme/app.js/pull/12/files#r3\r'), {
    ...hosted,
    number: 12,
  });
  assert.equal(parsePullRequestUrl('https://github.com/Acme/app.js/issues/12'), undefined);
});

test('an SSH alias stands for its host, and a real domain stays as it is', async (t) => {
  const hostnames = {
    Work: 'ssh.github.com',
    'work.github.com': 'github.com',
    'git.acme.test-me': 'git.acme.test',
    'git.acme.test': '127.0.0.1',
  };
  const run = async (_, args) => ({ stdout: `user git\nhostname ${hostnames[args.at(-1)]}\nport 22\n` });
  const hostOf = async (system, url) => (await resolveRemoteUrl(system, url))?.host;
  for (const [url, host] of [
    ['git@Work:acme/app.git', 'github.com'],
    ['ssh://git@work.github.com:22/acme/app', 'github.com'],
    ['git.acme.test-me:acme/app', 'git.acme.test'],
    ['git@git.acme.test:acme/app', 'git.acme.test'],
    ['https://work.github.com/acme/app', 'work.github.com'],
  ])
    assert.equal(await hostOf({ programs: { run } }, url), host, url);
  const withoutSsh = scratchContext(t, { PATH: scratchDirectory(t) });
  assert.equal(await hostOf(withoutSsh, 'git@forge:acme/app'), 'forge');
  const hung = { programs: { run: async () => ({ end: 'timed-out', stdout: '', stderr: '' }) } };
  await assert.rejects(hostOf(hung, 'git@Work:acme/app'), { code: 'remote-unreadable', kind: 'later' });
});
