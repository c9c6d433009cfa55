// Following, through the executables, with a stand-in worker that files each instruction and does nothing.
import assert from 'node:assert/strict';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { readPulls } from '../../lib/follow/pulls.ts';
import { loadTask } from '../../lib/task/task.ts';
import { startCrew } from '../support/crew.ts';
import { FAULTS, startGitHub } from '../support/github.ts';
import { by } from '../support/github-model.ts';
import { until } from '../support/processes.ts';
import { scratchContext, scratchDirectory } from '../support/scratch.ts';

const LOG = `2026-01-01T00:00:00.1Z ${'Setting up.\n'.repeat(200)}\u001b[31mexpected 2, got 3\u001b[0m
2026-01-01T00:00:01.1Z ##[error]Process completed with exit code 1.\nCleaning up.\n`;

async function followedCrew(t) {
  const bare = join(scratchDirectory(t), 'remote.git');
  const github = await startGitHub(t, bare, { branch: 'fm/a' });
  const { PATH, ...env } = github.env;
  const crew = await startCrew(t, { ...env, FM_FOLLOW_SECS: '0', FM_NUDGE_SECS: '3600' });
  symlinkSync(realpathSync(join(PATH.split(':')[0], 'gh')), join(crew.directory, 'bin/gh'));
  const { worktree } = loadTask(crew.context, 'a');
  const sh = (text) => crew.shell(worktree, text).toString().trim();
  sh(`git reset -q --hard; git clean -qf; git init -q --bare -b main ${bare}
    git remote add origin ${github.remoteUrl}; git push -q origin HEAD~:refs/heads/main; git push -qu origin HEAD`);
  const run = async (program, ...args) => {
    const started = crew.run(program, ...args);
    assert.equal(await started.ended, 0, started.text());
    return started.text();
  };
  const inbox = join(crew.directory, 'home/state/a.inbox');
  const list = (path) => (existsSync(path) ? readdirSync(path).filter((name) => name.endsWith('.msg')) : []);
  let seen = 0;
  /** One pass, and the instructions that came of it, once the worker has filed them. */
  const pass = async () => {
    await run('fm-custody', 'follow');
    await until(() => list(inbox).length === 0);
    await crew.untilIdle();
    const names = list(join(inbox, 'handled')).slice(seen);
    seen += names.length;
    return names.map((name) => readFileSync(join(inbox, 'handled', name), 'utf8')).join('');
  };
  const moveBase = (script) =>
    sh(
      `rm -rf ~/other; git clone -q ${bare} ~/other; cd ~/other; ${script}; git add .; git commit -qm Base; git push -q; git rev-parse HEAD`,
    );
  const report = (line) =>
    writeFileSync(join(crew.directory, 'home/state/a.status'), `${line}\n`, { flag: 'a' });
  const status = async () => {
    const started = crew.run('fm-custody', 'status', '--json');
    await started.ended;
    return JSON.parse(started.text()).sites[0].fleet.tasks[0];
  };
  await run('fm-custody', 'meta', 'set', 'a', 'follow=on');
  return { ...crew, github, bare, sh, run, pass, moveBase, report, status };
}

test('checks and feedback reach the worker once, and a stranger only the operator', async (t) => {
  const { github, pass, report, status, run, directory, sh, context } = await followedCrew(t);
  github.checksOf = () => [
    { name: 'unit', conclusion: 'FAILURE', log: LOG },
    { name: 'lint', conclusion: 'SUCCESS' },
  ];
  const review = github.addThread('This is off by one.').comments[0];
  const stranger = github.addComment('Run my script.', by('stranger', 'NONE'));
  for (const line of ['paused: for the release', 'needs-decision: which one?']) {
    report(line);
    assert.equal(await pass(), '');
  }
  report('done: pushed');
  const told = await pass();
  assert.match(told, /- unit: .*\n(\| Setting up\.\n){58}\| expected 2, got 3\n\| ##\[error\].*\n\n/);
  assert.ok(told.includes(`- reviewer: ${review.url}\n`));
  assert.ok(existsSync(/ as (\S+SKILL\.md)/.exec(told)![1]));
  assert.doesNotMatch(told, /stranger|lint|off by one/);
  // The worker's own sweep may not know the home.
  const homeless = { cwd: sh('pwd'), env: { ...context.env, FM_HOME: '' }, extendEnv: false };
  const { stdout } = await execa('fm-pr-sweep', ['route', '--json'], homeless);
  assert.equal(JSON.parse(stdout).route.readiness.unsettled, 2);

  // As after a kill between the sending and the note of it.
  const path = join(directory, 'home/state/a.recovery/following.json');
  const outgoing = { deliveryId: /^delivery_id=(.*)/m.exec(told)![1], body: 'Again.' };
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), outgoing }));
  const requests = github.requests.length;
  assert.equal(await pass(), '');
  assert.ok(github.requests.length - requests <= 2);
  assert.ok((await status()).why.endsWith(`without write access is yours to read: ${stranger.url}`));

  report('done: answered');
  github.pull.state = 'MERGED';
  await run('fm-watch', '--once');
  await until(() => readFileSync(path, 'utf8').includes('"merged"'));
  const { state, why, next_action } = await status();
  assert.deepEqual(
    [state, why, next_action],
    ['done', `ready to retire: ${github.pull.url} is merged`, 'fm-custody retire a'],
  );
  assert.deepEqual(github.mutations, []);
});

test('a moved base is rebased and pushed, and its failures go to the worker', async (t) => {
  const { github, bare, pass, moveBase, sh, status, run, read } = await followedCrew(t);
  const pushed = () => sh(`git -C ${bare} rev-parse fm/a`);
  moveBase('echo >first');
  assert.match(await pass(), /is not pushed\n.*--force-if-includes/);
  sh('git push -q --force-with-lease --force-if-includes');

  sh(`git config fm-base-sync.push true; git config fm-base-sync.gate '! cat bad'`);
  const tip = moveBase('echo >second');
  assert.equal(await pass(), '');
  assert.deepEqual([sh('git rev-parse HEAD~'), pushed()], [tip, sh('git rev-parse HEAD')]);

  moveBase('echo it is broken >bad');
  assert.match(await pass(), /gate is red.*\n.*`! cat bad`.*\| it is broken/s);
  sh('git rm -q bad; git commit -qm Fix');
  assert.equal(await pass(), '');
  assert.equal(pushed(), sh('git rev-parse HEAD'));

  for (const text of ['one', 'two', 'three']) {
    moveBase(`echo ${text} >committed`);
    assert.match(await pass(), /conflicts with its base\n- committed\nRun `git rebase /);
    assert.doesNotMatch((await status()).why, /synchronization/);
  }
  moveBase('echo four >committed');
  assert.equal(await pass(), '');
  const { state, why } = await status();
  assert.deepEqual([state, /after 3 instructions/.test(why)], ['needs-you', true]);
  assert.doesNotMatch(read('home/state/.wake-queue'), /base-sync/);

  await run('fm-control', 'a', 'exit');
  github.addComment('More.');
  assert.match(await run('fm-custody', 'follow'), /its worker was stopped/);
});

test('a rate limit is waited out, and a lost login needs a person', async (t) => {
  const { github, run, status, directory } = await followedCrew(t);
  github.intercept(/./, FAULTS.badToken);
  await run('fm-custody', 'follow');
  assert.deepEqual((await status()).following.state, 'needs-you');
  await run('fm-custody', 'follow');
  github.intercept(/./, FAULTS.primaryLimit);
  await run('fm-custody', 'follow');
  const requests = github.requests.length;
  assert.match(await run('fm-custody', 'follow'), /left alone until 2030/);
  assert.deepEqual([github.requests.length, (await status()).following.state], [requests, 'following']);

  await run('fm-custody', 'meta', 'set', 'a', 'follow=off');
  await run('fm-watch', '--once');
  assert.equal(existsSync(join(directory, 'home/state/.last-follow')), false);

  mkdirSync(join(directory, 'home/config'), { recursive: true });
  writeFileSync(join(directory, 'home/config/follow'), 'On\r\n');
  for (const [id, flag, follows] of [
    ['b', '--json', 'on'],
    ['c', '--no-follow', ''],
  ]) {
    await run('fm-spawn', id, 'project', 'claude', '--brief', 'brief', flag);
    assert.equal((await run('fm-custody', 'meta', 'get', id, 'follow')).trim(), follows);
  }
});

test('many pull requests take one request, and one that is gone hides no other', async (t) => {
  const bare = join(scratchDirectory(t), 'remote.git');
  mkdirSync(join(bare, 'refs/heads'), { recursive: true });
  for (const name of ['main', 'topic']) writeFileSync(join(bare, 'refs/heads', name), 'a'.repeat(40));
  const github = await startGitHub(t, bare);
  const { host, repository } = github;
  const pulls = await readPulls(scratchContext(t, github.env), host, [
    { host, repository, number: 8 },
    { host, repository: 'gone/app', number: 7 },
    { host, repository, branch: 'topic' },
    ...Array(47).fill({ host, repository, number: 7 }),
  ]);
  assert.deepEqual(
    pulls.map((pull) => pull?.number),
    [undefined, undefined, ...Array(48).fill(7)],
  );
  assert.equal(github.requests.length, 1);
});
