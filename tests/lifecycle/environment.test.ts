import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { keepEnvironment, restoreEnvironment } from '../../lib/lifecycle/spawn/environment.ts';
import { startUpExports } from '../../lib/system/start-up.ts';
import { sha256 } from '../../lib/system/text.ts';
import { environmentLine, writeKeeper } from '../../lib/worker/keeper.ts';
import { scratchTask } from '../support/custody.ts';
import { start, until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

const KINDS = {
  stored: {
    PATH: 'node_modules/.bin:/nix/store/0c0p8hx9wq3kz7m5v1b2n4r6t8y0u2i4-git/bin',
    CLAUDE_CONFIG_DIR: '/accounts/work',
    AWS_PROFILE: 'a-rather-long-profile-name',
    ANTHROPIC_BASE_URL: 'https://gateway.example.invalid/v1',
    ANTHROPIC_MODEL: 'claude-sonnet-4-5-20250929',
    CLAUDE_CODE_USE_BEDROCK: '1',
    MAX_THINKING_TOKENS: '8000',
    SSH_AUTH_SOCK: '/gone/agent.1',
    GITHUB_TOKEN_FILE: '/accounts/token',
    GIT_AUTHOR_NAME: 'Someone With A Long Name',
    EMPTY_TOKEN: '',
    REPO_URL: 'git@example.invalid:team/app.git',
    PAGE_URL: 'https://example.invalid/@team/app',
    TOOLS: '/tmp/secret-santa/0c0p8hx9wq3kz7m5v1b2n4r6t8y0u2i4',
  },
  required: {
    ANTHROPIC_API_KEY: 'x',
    PGPASSWORD: '1234',
    npm_config__authToken: 'short',
    AWS_SECRET_ACCESS_KEY: '/tmp/abc+def',
    ANTHROPIC_CUSTOM_HEADERS: 'X-Team: blue',
    DATABASE_URL: 'postgres://me:pw@db/app',
    HTTPS_PROXY: 'http://me:pw@proxy:3128',
    http_proxy: 'me:pw@proxy:3128',
    MYSQL_URL: 'me:pw@tcp(db:3306)/app',
    ORACLE_URL: 'jdbc:oracle:thin:me/pw@db:1521',
    ODBC_ENDPOINT: 'Server=db;Uid=me;Pwd=pw',
    BUS_ENDPOINT: 'Endpoint=sb://bus/;SharedAccessKey=a+b=',
    JAVA_OPTS: '-Dtoken=abc',
    PIP_FIND_LINKS: '/tmp/wheels https://me:pw@index/simple',
    REGISTRY_CREDS: 'me:pw',
    ALERT_URL: 'https://example.invalid/hook?sig=abc',
    ODD: 'sk-1',
    ODDER: 'q8Zr2LmP0vXc7TnB4yWk9',
    GIT_CONFIG_VALUE_0: 'Authorization: Basic bWU6cHc=',
  },
  withheld: { WORDS: 'correct horse battery staple', REQUEST: '6f1c2a9e-41d0-4c55-9a3b-0e7d5c1f8b22' },
  dropped: {
    TMUX_PANE: '%1',
    SHLVL: '2',
    GIT_DIR: '/x',
    CLAUDECODE: '1',
    FM_TASK_ID: 'other',
    'BASH_FUNC_f%%': '() { :; }',
  },
};

test('only what is plainly no secret is stored', (t) => {
  const { inherited, withheld } = keepEnvironment(
    scratchContext(t),
    'claude',
    Object.assign({}, ...Object.values(KINDS)),
  );
  const namesOf = (isRequired) =>
    Object.keys(withheld).filter((name) => withheld[name].isRequired === isRequired);
  assert.deepEqual(inherited, KINDS.stored);
  assert.deepEqual(
    [namesOf(true), namesOf(false)],
    [Object.keys(KINDS.required), Object.keys(KINDS.withheld)],
  );
});

test('only a secret that is lost refuses, and a socket of an earlier login gives way', async (t) => {
  const { context: own, record } = scratchTask(t);
  const context = { ...own, env: { SSH_AUTH_SOCK: '/new', FOUND: 'found', LOST: 'another' } };
  const entry = (value, isRequired) => ({ digest: `salt:${sha256(`salt${value}`)}`, isRequired });
  const restore = (withheld) =>
    restoreEnvironment(context, record({}), { inherited: { SSH_AUTH_SOCK: '/old' }, withheld });
  const found = await restore({ FOUND: entry('found', true), LOST: entry('lost', false) });
  assert.deepEqual(found, { SSH_AUTH_SOCK: '/new', FOUND: 'found' });
  await assert.rejects(restore({ LOST: entry('lost', true) }), { code: 'secret-lost' });
});

for (const [shell, file, text] of [
  ['/bin/bash', '.bash_profile', 'read -r answer; export OWN="a\nb"'],
  ['/bin/bash', '.bashrc', 'export OWN="a\nb"; exec /bin/sh'],
  ['/bin/sh', '.profile', 'export OWN="a\nb"'],
  ['/usr/bin/zsh', '.zshrc', 'export OWN="a\nb"'],
  ['/usr/bin/fish', '.config/fish/config.fish', 'set -x OWN a\\nb'],
].filter(([shell]) => existsSync(shell))) {
  test(`what ${shell} exports in ${file} is learnt`, async (t) => {
    const context = scratchContext(t, { SHELL: shell });
    const path = join(context.env.HOME, file);
    context.disk.makeDirectory(dirname(path));
    // Or fish starts a helper that writes to the scratch directory after the test.
    context.disk.makeDirectory(join(context.env.HOME, '.local/share/fish/generated_completions'));
    context.disk.replace(path, `${text}\n`);
    assert.equal((await startUpExports(context, context.env, 60_000)).OWN, 'a\nb');
  });
}

test('a keeper passes on an environment of any size whole, and starts nothing on a part of one', async (t) => {
  const { cwd, disk, programs } = scratchContext(t);
  const launcher = join(cwd, 'launcher');
  disk.replace(launcher, `/usr/bin/env -0 >got.new; mv got.new got\n`);
  const { argv, pipe: path } = writeKeeper({ disk }, launcher, cwd);
  const variables = { PATH: '/usr/bin:/bin', ODD: `'"$(x)\`\\\n\n é`, EMPTY: '', LONG: 'x'.repeat(100_000) };
  const run = () => start(t, argv[0], argv.slice(1), { env: { TERM: 'dumb', SERVERS: 'own' } });

  const cut = await programs.openPipe(path);
  const abandoned = run();
  cut.write(environmentLine(variables).slice(0, 50));
  cut.close();
  await abandoned.ended;
  assert.equal(disk.stat(join(cwd, 'got')), undefined);

  const pipe = await programs.openPipe(path);
  t.after(() => pipe.close());
  run();
  pipe.write(environmentLine(variables));
  const got = `${await until(() => disk.read(join(cwd, 'got')))}`.split('\0');
  const expected = Object.entries({ ...variables, TERM: 'dumb' }).map((entry) => entry.join('='));
  assert.deepEqual(got.filter((entry) => /^(?!(OLD)?PWD=|SHLVL=|_=)./s.test(entry)).sort(), expected.sort());
});
