import assert from 'node:assert/strict';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { refuseGateAgent, withLeaseGuard } from '../../lib/claims/authority.ts';
import { leaseCommandLock } from '../../lib/task/locks.ts';
import { scratchTask, withEnvironment } from '../support/custody.ts';
import { deadPid } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

const GATE_AGENT = { kind: 'gate-agent' };

test('a gate agent is known by its variable, even an empty one', async (t) => {
  const context = scratchContext(t);
  await refuseGateAgent(context);
  await assert.rejects(refuseGateAgent(withEnvironment(context, { NO_MISTAKES_GATE: '' })), GATE_AGENT);
  await refuseGateAgent(withEnvironment(context, { NO_MISTAKES_GATE: '1', FM_GATE_REFUSE_BYPASS: '1' }));
});

test("a gate agent is known by its directory, and a task's worktree is none", async (t) => {
  const { context, project, worktree, run } = scratchTask(t);
  run(project, 'no-mistakes', 'init');
  run(worktree, 'git', 'push', '-q', 'no-mistakes', 'HEAD');
  const gate = run(project, 'git', 'remote', 'get-url', 'no-mistakes');
  const step = join(context.cwd, 'step');
  run(gate, 'git', 'worktree', 'add', '-q', step, 'fm/one');
  mkdirSync(join(step, 'inner'));
  for (const cwd of [step, join(step, 'inner'), gate])
    await assert.rejects(refuseGateAgent({ ...context, cwd }), GATE_AGENT);
  await assert.rejects(refuseGateAgent(withEnvironment(context, { GIT_DIR: gate })), GATE_AGENT);
  for (const cwd of [project, worktree]) await refuseGateAgent({ ...context, cwd });
});

function setUp(t) {
  const context = scratchContext(t);
  const path = join(context.home.state, '.lease-one');
  writeFileSync(join(context.home.state, '.lock'), `${process.pid}\n`);
  /** Resolves to whether the work ran under the lease-command lock. */
  const guard = (actor, action = 'control') => {
    const caller = withEnvironment(context, { FM_SUPERVISION_ACTOR: actor });
    return withLeaseGuard(caller, 'one', action, async () =>
      caller.locks.isHeld(leaseCommandLock(caller.home)),
    );
  };
  return { context, path, guard, lease: (actor, pid) => writeFileSync(path, `${actor}\t${pid}\t1\n`) };
}

test('the home-wide lock is kept only by a named actor or the holder of the lease', async (t) => {
  const { context, guard, lease } = setUp(t);
  assert.equal(await guard(undefined), false);
  assert.equal(await guard('main'), true);
  assert.equal(await guard('branch', 'send'), true);
  assert.equal(await guard('main', 'spawn'), false);
  lease('main', process.pid);
  assert.equal(await guard(undefined), true);
  assert.equal(context.locks.isHeld(leaseCommandLock(context.home)), false);
});

test("the other actor's live lease refuses, and survives a caller that names no actor", async (t) => {
  const { context, path, guard, lease } = setUp(t);
  lease('branch', process.pid);
  for (const actor of [undefined, 'main'])
    await assert.rejects(guard(actor), { kind: 'lease', message: /leased to the branch supervision actor/ });
  writeFileSync(path, `\ufeffmain\t${process.pid}\t1\r\n`);
  await assert.rejects(guard('branch', 'send'), { kind: 'lease', code: 'task-leased' });
  assert.ok(existsSync(path));
  assert.equal(context.locks.isHeld(leaseCommandLock(context.home)), false);
});

test('a lease of a session that has ended, or no longer holds the home, is removed', async (t) => {
  const { context, path, guard, lease } = setUp(t);
  lease('branch', process.ppid);
  assert.equal(await guard(undefined), false);
  assert.ok(!existsSync(path));
  const ended = await deadPid(t);
  writeFileSync(join(context.home.state, '.lock'), `${ended}\n`);
  lease('branch', ended);
  await guard('main');
  assert.ok(!existsSync(path));
});

test('the branch actor starts no worker, and an unknown actor does nothing', async (t) => {
  const { guard } = setUp(t);
  for (const action of ['spawn', 'relaunch'])
    await assert.rejects(guard('branch', action), { kind: 'lease', code: 'branch-actor' });
  await assert.rejects(guard('boss', 'send'), { kind: 'lease', code: 'bad-actor' });
});

test('a lease beside a damaged home lock is neither passed nor removed', async (t) => {
  const { context, path, guard, lease } = setUp(t);
  lease('branch', process.pid);
  writeFileSync(join(context.home.state, '.lock'), 'rubbish');
  await assert.rejects(guard(undefined), { kind: 'lease', code: 'home-lock-unreadable' });
  assert.ok(existsSync(path));
});
