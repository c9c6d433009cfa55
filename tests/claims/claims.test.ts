import assert from 'node:assert/strict';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { checkCustody } from '../../lib/claims/claims.ts';
import { judgeSync } from '../../lib/claims/pipeline.ts';
import { worktreeLock } from '../../lib/custody/repository.ts';
import { withCustody } from '../../lib/task/custody.ts';
import { rivalOf, scratchTask, withEnvironment } from '../support/custody.ts';

function setUp(t) {
  const place = scratchTask(t);
  const { bin, worktree, run } = place;
  const ask = async (name, task = place.task, context = place.context) =>
    (await checkCustody(context, task)).find((check) => check.name === name);
  const replace = (script) => {
    rmSync(join(bin, 'no-mistakes'));
    writeFileSync(join(bin, 'no-mistakes'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  };
  return {
    ...place,
    ask,
    replace,
    pipeline: async (...given) => (await ask('pipeline', ...given)).code,
    push: (branch = 'fm/one') =>
      run(worktree, 'git', 'push', '-q', 'no-mistakes', `HEAD:refs/heads/${branch}`),
    set: (...pairs) => run(worktree, 'no-mistakes', 'stand-in', 'set', ...pairs),
  };
}

function gated(t) {
  const place = setUp(t);
  place.run(place.project, 'no-mistakes', 'init');
  return place;
}

test('a project without no-mistakes is free, and neither starts it nor writes anything', async (t) => {
  const { context, task, project, record, replace, pipeline } = setUp(t);
  replace('touch "$HOME/started"');
  assert.deepEqual(
    (await checkCustody(context, task)).map(({ name, answer }) => `${name} ${answer}`),
    ['hold yes', 'worktree-lock yes', 'pipeline yes', 'reservation yes'],
  );
  for (const path of [
    `${context.env.HOME}/started`,
    `${project}/.git/fm`,
    `${context.home.state}/one.recovery`,
  ])
    assert.ok(!existsSync(path), path);
  assert.equal(await pipeline(record({ mode: 'no-mistakes' })), 'gate-missing');
});

test('a hold on the task and a lock on its worktree are each custody', async (t) => {
  const { context, worktree, ask } = setUp(t);
  const rival = rivalOf(context);
  const held = await withCustody(rival, { id: 'one', purpose: 'a backup', waitMs: 0 }, () => ask('hold'));
  assert.deepEqual([held.code, /a backup/.test(held.reason)], ['custody-held', true]);
  const lock = worktreeLock(context.disk, await context.git.locate(worktree), 0);
  assert.equal((await rival.locks.with(lock, () => ask('worktree-lock'))).code, 'custody-held');
  assert.deepEqual([(await ask('hold')).code, (await ask('worktree-lock')).code], [null, null]);
});

test('a run holds the branch while it is active, parked or stranded, and no longer', async (t) => {
  const { worktree, pipeline, push, set } = gated(t);
  assert.equal(await pipeline(), null);
  push('fm/other');
  assert.equal(await pipeline(), null);
  push();
  const steps = [
    [['parked=1'], 'pipeline-active'],
    [['head=f00d', 'pushed=f00d', 'parked='], 'pipeline-active'],
    [['status=failed', 'head=beef'], 'pipeline-stranded'],
    [['returned=1', 'pushed='], null],
    [['status=completed', 'returned=', 'pushed=beef', 'offline=1'], 'pipeline-unclear'],
  ];
  for (const [pairs, code] of steps) {
    set(...pairs);
    assert.equal(await pipeline(), code, `${pairs}`);
  }
  writeFileSync(join(worktree, 'unsaved'), '');
  assert.equal(await pipeline(), null);
});

test('a stranded run is found behind a newer one that ended cleanly', async (t) => {
  const { worktree, run, pipeline, push, set } = gated(t);
  push();
  set('status=failed', 'head=beef');
  run(worktree, 'no-mistakes', 'rerun');
  set('status=cancelled', 'verified=1');
  assert.equal(await pipeline(), 'pipeline-stranded');
});

test("the gate's own root is asked, whatever NM_HOME says, and a lost gate is unknown", async (t) => {
  const { context, task, pipeline, push } = gated(t);
  push();
  assert.equal(await pipeline(task, withEnvironment(context, { NM_HOME: context.cwd })), 'pipeline-active');
  rmSync(join(context.env.HOME, '.no-mistakes'), { recursive: true });
  assert.equal(await pipeline(), 'gate-missing');
});

test('a detached HEAD is unknown, except for a scout that never pushed', async (t) => {
  const { worktree, run, record, pipeline, push } = gated(t);
  run(worktree, 'git', 'checkout', '-q', '--detach');
  assert.equal(await pipeline(), 'pipeline-detached');
  const scout = record({ kind: 'scout' });
  assert.equal(await pipeline(scout), null);
  push();
  assert.equal(await pipeline(scout), 'pipeline-detached');
});

test('a no-mistakes that fails, hangs, or answers for something else never means free', async (t) => {
  const { context, task, bin, project, ask, replace } = gated(t);
  const overview = (repo, branch) => `[ $# = 1 ] && exec echo "repo: ${repo}\ncurrent_branch: ${branch}"`;
  const sound = overview(project, 'fm/one');
  const sync = (branch) =>
    `echo 'branch_sync:\n  state: legacy_unbound\n  safety: x\n  local:\n    branch: ${branch}\n  pipeline:\n    run: ""\n    status: ""'`;
  const cases = [
    [`${sound}\n${sync('fm/one')}; exit 1`, null],
    [
      `${overview(project, 'fm/one\nactive_run:\n  id: r1\n  status: running')}\n${sync('fm/one')}`,
      'pipeline-active',
    ],
    ['exit 0', 'pipeline-failed'],
    [`echo "error: repo not initialized (run 'no-mistakes init' first)"; exit 1`, 'pipeline-failed'],
    ["echo 'repo: \"unfinished'", 'pipeline-failed'],
    [`${sound}\n${sync('fm/one')} | head -n 5`, 'pipeline-failed'],
    [`${sound}\n${sync('fm/one')}; exit 2`, 'pipeline-failed'],
    [`${sound}\n${sync('main')}`, 'pipeline-unclear'],
    [`${overview(project, 'main')}\n${sync('fm/one')}`, 'pipeline-unclear'],
    [`${overview('/', 'fm/one')}\n${sync('fm/one')}`, 'pipeline-unclear'],
  ];
  for (const [script, code] of cases) {
    replace(script);
    assert.equal((await ask('pipeline')).code, code, script);
  }
  replace('sleep 600');
  const run = (program, args, options) => context.programs.run(program, args, { ...options, timeoutMs: 50 });
  assert.match(
    (await ask('pipeline', task, { ...context, programs: { run } })).reason,
    /did not answer in time/,
  );
  rmSync(join(bin, 'no-mistakes'));
  assert.equal((await ask('pipeline')).answer, 'unknown');
});

test('only known states of an ended run are free', () => {
  const judge = (state, status, safety = '') =>
    judgeSync({ state, safety, local: { branch: 'b' }, pipeline: { run: status && '01', status } }).answer;
  for (const state of ['user_owned', 'behind', 'diverged', 'merged_remote_removed', 'closed']) {
    const answers = ['pending', 'running', 'failed', 'ci_monitor_interrupted', 'paused', ''].map((status) =>
      judge(state, status),
    );
    assert.deepEqual(answers, ['no', 'no', 'yes', 'yes', 'unknown', 'unknown']);
  }
  for (const state of [
    'target_changed',
    'remote_advanced',
    'remote_missing',
    'legacy_unbound',
    'a_new_state',
  ])
    assert.equal(judge(state, 'completed'), 'unknown');
  assert.equal(judge('push_in_progress', 'failed'), 'no');
  assert.equal(judge('ambiguous_context', '', 'blocked_ambiguous_context'), 'unknown');
});
