import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openHome } from '../../lib/task/home.ts';
import { readWakes } from '../../lib/task/wake-queue.ts';
import { sweepWorld } from '../support/sweep.ts';

const LOG = 'echo ran >>../log';
const runs = (world) => Number(world.sh('touch ../log; wc -l <../log'));

test('validate always checks the diff, in which CRLF is no fault', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  await world.commitFix('fixed \n');
  assert.match(
    (await world.refuses(4, 'check-failed', 'validate', '--check', LOG)).text,
    /trailing whitespace/,
  );
  assert.equal(runs(world), 0);
  world.write('a.txt', 'fixed\r\n');
  await world.refuses(3, 'worktree-unclean', 'validate');
  await world.commitFix('fixed\r\n');
  await world.refuses(2, 'bad-checks', 'validate', ...Array(33).fill(['--check', 'true']).flat());
  await world.refuses(2, 'bad-checks', 'validate', '--check', 'x'.repeat(32 * 1024 + 1));
  const { validation } = await world.ok('validate', '--check', LOG);
  assert.deepEqual(validation, { head: world.head(), checks: [{ command: 'sh', args: ['-c', LOG] }] });
});

test('a check that alters the worktree has failed, even once that is undone', async (t) => {
  const world = await sweepWorld(t, 'committed');
  await world.refuses(4, 'check-failed', 'validate', '--check', 'touch built');
  world.sh('rm built');
  await world.refuses(4, 'check-failed', 'validate');
  await world.ok('route', '--new');
  await world.refuses(4, 'check-failed', 'validate', '--check', 'git commit -q --allow-empty -m Sneaky');
});

test('a pass is not saved if the authority changed meanwhile, and is reused later', async (t) => {
  const world = await sweepWorld(t, 'committed');
  const { pull } = world.github;
  world.github.intercept(/./, (execute) => Object.assign(pull, { state: 'CLOSED' }) && execute(), {
    skip: 1,
  });
  await world.refuses(4, 'authority-changed', 'validate', '--check', LOG);
  pull.state = 'OPEN';
  await world.resume();
  await world.refuses(3, 'checks-frozen', 'validate', '--check', 'true');
  await world.ok('validate');
  assert.equal(runs(world), 1);
});

test('each failed run costs a repair, and at the limit only a new invocation runs checks', async (t) => {
  const world = await sweepWorld(t);
  world.sh('git config fm-pr-sweep.maxRepairAttempts 2');
  await world.advanceTo('committed');
  await world.refuses(4, 'check-failed', 'validate', '--check', `${LOG}; grep -q right a.txt`);
  await world.resume();
  assert.deepEqual((await world.refuses(4, 'check-failed', 'validate')).budgets.repairs, {
    used: 1,
    limit: 2,
  });
  await world.commitFix('wrong\n');
  await world.refuses(4, 'check-failed', 'validate');
  await world.commitFix('right\n');
  world.sh('git config fm-pr-sweep.maxRepairAttempts 5');
  await world.resume();
  const { text } = await world.refuses(4, 'repairs-spent', 'validate');
  assert.match(text, /only if a person .*: fm-pr-sweep route --new$/);
  assert.equal(runs(world), 2);
  assert.deepEqual((await world.ok('route', '--new')).budgets.repairs, { used: 0, limit: 5 });
  await world.ok('validate', '--check', 'true');
  world.sh('git config fm-pr-sweep.maxRepairAttempts many');
  await world.refuses(2, 'bad-config', 'route', '--new');
});

test('a check that was cut short runs again only once a person says it is safe, and once', async (t) => {
  const world = await sweepWorld(t, 'committed');
  const killed = ['validate', '--check', `${LOG}; test -e ../calm || kill -9 $$`];
  assert.equal((await world.refuses(4, 'check-unknown', ...killed)).budgets.repairs.used, 1);
  await world.refuses(4, 'check-unknown', ...killed);
  await world.refuses(2, 'bad-usage', 'route', '--confirm-safe-repeat');
  assert.equal((await world.ok('route', '--new')).budgets.repairs.used, 0);
  await world.refuses(4, 'check-unknown', ...killed);
  assert.equal(runs(world), 1);
  await world.ok('route', '--new', '--confirm-safe-repeat');
  await world.refuses(4, 'check-unknown', ...killed);
  await world.refuses(4, 'check-unknown', ...killed);
  assert.equal(runs(world), 2);
  world.write('../calm', '');
  await world.ok('route', '--new', '--confirm-safe-repeat');
  await world.ok(...killed);
});

test('a check that outlasts its time is unknown', async (t) => {
  const world = await sweepWorld(t);
  world.sh('git config fm-pr-sweep.checkTimeoutMinutes 0.001');
  await world.advanceTo('committed');
  await world.refuses(4, 'check-unknown', 'validate', '--check', 'sleep 600');
});

test("a task's sweep holds its custody, and each distinct stop queues one wake", async (t) => {
  const world = await sweepWorld(t);
  world.becomeTask();
  await world.advanceTo('committed');
  const wakes = () => readWakes(openHome(world.system)).map(({ kind, key }) => `${kind} ${key}`);
  await world.refuses(3, 'not-validated', 'publish');
  assert.deepEqual(wakes(), []);
  const check = 'cat "$FM_HOME/state/job.recovery/hold.json"; false';
  const { error } = await world.refuses(4, 'check-failed', 'validate', '--task', 'job', '--check', check);
  assert.match(error.output, /fm-pr-sweep validate/);
  assert.deepEqual(wakes(), ['check pr-sweep:job:check-failed']);
  world.sh(': >"$FM_HOME/state/.wake-queue"');
  await world.refuses(4, 'check-failed', 'validate');
  assert.deepEqual(wakes(), []);
  await world.commitFix('again\n');
  await world.refuses(4, 'check-failed', 'validate');
  assert.deepEqual(wakes(), ['check pr-sweep:job:check-failed']);
});
