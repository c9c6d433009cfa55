import assert from 'node:assert/strict';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { checkCustody } from '../../lib/claims/claims.ts';
import { releasePipeline, reservePipeline } from '../../lib/claims/reservation.ts';
import { scratchTask } from '../support/custody.ts';
import { sleeper, start, until } from '../support/processes.ts';
import { BIN } from '../support/scratch.ts';

function setUp(t) {
  const place = scratchTask(t);
  const { context, task, project, worktree, run, attempt } = place;
  run(project, 'no-mistakes', 'init');
  const gate = run(project, 'git', 'remote', 'get-url', 'no-mistakes');
  const companion = join(gate, 'hooks/pre-receive.no-mistakes-user');
  const hook = (action, where = project) => {
    const { stdout } = attempt('/', join(BIN, 'fm-custody'), 'gate-hook', action, where, '--json');
    const { state, changed, error } = JSON.parse(stdout);
    return error?.code ?? `${state}${changed ? ', changed' : ''}`;
  };
  return {
    ...place,
    gate,
    companion,
    hook,
    ownHook: (script) => writeFileSync(companion, `#!/bin/sh\n${script}\n`, { mode: 0o755 }),
    push: (...branches) =>
      attempt(
        worktree,
        'git',
        'push',
        '--no-verify',
        'no-mistakes',
        ...branches.map((name) => `HEAD:${name}`),
      ),
    ask: async (name) => (await checkCustody(context, task)).find((check) => check.name === name),
  };
}

test('a reserved branch takes no push until it is released, and other branches do', async (t) => {
  const { context, task, gate, run, hook, push, ask } = setUp(t);
  assert.equal(hook('install'), 'active, changed');
  await reservePipeline(context, task, 'tx1');
  await reservePipeline(context, task, 'tx1');
  const refused = push('other', 'fm/one');
  assert.equal(refused.status, 1);
  assert.match(refused.stderr, /refs\/heads\/fm\/one is reserved.*fm-control one recover/s);
  assert.equal(run(gate, 'git', 'for-each-ref'), '');
  assert.equal(push('fm/one-more', 'fm/on').status, 0);
  assert.equal((await ask('pipeline')).answer, 'yes');

  await releasePipeline(context, task);
  await releasePipeline(context, task);
  assert.equal(push('fm/one').status, 0);
  assert.equal((await ask('pipeline')).code, 'pipeline-active');
  assert.equal(readdirSync(join(gate, 'fm-custody/pushes')).length, 1);
});

test('a push that passed the hook first is waited for, so that the verdict sees its run', async (t) => {
  const { context, task, worktree, hook, ownHook, ask } = setUp(t);
  const { env, clock } = context;
  ownHook('echo admitted; until [ -e "$HOME/go" ]; do sleep 0.02; done');
  hook('install');
  const pushing = start(t, 'git', ['push', 'no-mistakes', 'HEAD'], { cwd: worktree, env });
  await until(() => pushing.text().includes('admitted'));

  const hurried = { ...context, clock: { ...clock, since: () => Infinity } };
  await assert.rejects(reservePipeline(hurried, task, 'tx1'), { code: 'push-under-way', kind: 'later' });
  const sleep = (milliseconds) => {
    writeFileSync(join(env.HOME, 'go'), '');
    return clock.sleep(milliseconds);
  };
  await reservePipeline({ ...context, clock: { ...clock, sleep } }, task, 'tx1');
  assert.equal((await ask('pipeline')).code, 'pipeline-active');
  assert.equal(await pushing.ended, 0);
});

test("an old push's pid that is now someone else's is not waited for", async (t) => {
  const { context, task, gate } = setUp(t);
  mkdirSync(join(gate, 'fm-custody/pushes'), { recursive: true });
  writeFileSync(join(gate, 'fm-custody/pushes', `${sleeper(t).pid}`), '0 1 refs/heads/fm/one\n');
  await assert.doesNotReject(reservePipeline(context, task, 'tx1'));
});

test('a reservation is exclusive only with the hook, on a branch that never had a run', async (t) => {
  const { context, gate, worktree, run, hook, push, ask } = setUp(t);
  assert.equal((await ask('reservation')).code, 'gate-hook-missing');
  hook('install');
  assert.match((await ask('reservation')).reason, /^exclusive/);
  chmodSync(join(gate, 'hooks/pre-receive'), 0o644);
  assert.deepEqual([hook('status'), (await ask('reservation')).code], ['bypassed', 'gate-hook-missing']);
  chmodSync(join(gate, 'hooks/pre-receive'), 0o755);
  push('fm/one');
  run(worktree, 'no-mistakes', 'stand-in', 'set', 'status=cancelled', 'verified=1');
  assert.equal((await ask('reservation')).code, 'branch-rerunnable');

  mkdirSync(context.home.config);
  writeFileSync(join(context.home.config, 'recovery-reservation'), '\ufeffDetect \r\n');
  assert.match((await ask('reservation')).reason, /^detection only/);
  run(worktree, 'no-mistakes', 'rerun');
  assert.equal((await ask('pipeline')).code, 'pipeline-active');
});

test('a reservation is released after the branch has changed and the worktree has gone', async (t) => {
  const { context, task, gate, project, worktree, run, attempt, hook, ask } = setUp(t);
  hook('install');
  await reservePipeline(context, task, 'tx1');
  run(worktree, 'git', 'checkout', '-q', '-b', 'elsewhere');
  assert.equal((await ask('reservation')).code, 'branch-changed');
  rmSync(worktree, { recursive: true });
  await releasePipeline(context, task);
  assert.deepEqual(readdirSync(join(gate, 'fm-custody/reserved')), []);
  assert.equal(attempt(project, 'git', 'push', 'no-mistakes', 'fm/one').status, 0);
});

test('a damaged record or a deleted home leaves no branch blocked', async (t) => {
  const { context, task, worktree, run, hook, push } = setUp(t);
  hook('install');
  await reservePipeline(context, task, 'tx1');
  writeFileSync(join(context.home.state, 'one.recovery/branch.json'), '{');
  assert.equal(push('fm/one').status, 1);
  await releasePipeline(context, task);
  assert.equal(push('fm/one').status, 0);

  await reservePipeline(context, task, 'tx2');
  rmSync(context.home.directory, { recursive: true });
  run(worktree, 'git', 'commit', '-q', '--allow-empty', '-m', 'more');
  assert.equal(push('fm/one').status, 0);
});

test("the user's own hook keeps its say, and comes back unchanged", (t) => {
  const { companion, hook, ownHook, push } = setUp(t);
  ownHook('! grep " refs/heads/forbidden$"');
  const theirs = readFileSync(companion, 'utf8');
  assert.deepEqual([hook('install'), hook('install')], ['active, changed', 'active']);
  assert.deepEqual([push('forbidden').status, push('fm/one').status], [1, 0]);
  assert.deepEqual([hook('remove'), hook('remove')], ['absent, changed', 'absent']);
  assert.equal(readFileSync(companion, 'utf8'), theirs);

  hook('install');
  ownHook('exit 0');
  assert.equal(hook('install'), 'gate-hook-conflict');
});

test('the hook is not installed where it could not work', (t) => {
  const { context, gate, companion, project, run, hook } = setUp(t);
  assert.equal(hook('instal'), 'bad-usage');
  assert.equal(hook('install', context.cwd), 'not-a-worktree');
  rmSync(join(gate, 'hooks/pre-receive'));
  assert.equal(hook('install'), 'gate-hook-unsupported');
  assert.ok(!existsSync(companion));
  run(project, 'git', 'remote', 'remove', 'no-mistakes');
  assert.equal(hook('install'), 'gate-missing');
});
