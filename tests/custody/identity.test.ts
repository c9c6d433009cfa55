import assert from 'node:assert/strict';
import { test } from 'node:test';
import { findAlive, identify, probeDriverGone, signalIfAlive } from '../../lib/custody/identity.ts';
import { check, firstObstacle, no, yes } from '../../lib/custody/probe.ts';
import { Refusal } from '../../lib/system/errors.ts';
import { sleeper, start, until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

test('a pid from another start or another boot is not the process, and is never signalled', async (t) => {
  const { processes } = scratchContext(t);
  const child = sleeper(t);
  const identity = identify(processes, child.pid);
  for (const other of [{ start: 'earlier' }, { boot: 'earlier' }]) {
    assert.equal(findAlive(processes, { ...identity, ...other }), undefined);
    signalIfAlive(processes, { ...identity, ...other }, 'SIGKILL');
  }
  signalIfAlive(processes, identity, 'SIGTERM');
  assert.equal(await child.ended, 'SIGTERM');
  assert.equal(findAlive(processes, identity), undefined);
});

test('a driver is not gone while an orphan of a group that it started lives', async (t) => {
  const { processes } = scratchContext(t);
  const [driver, leader] = [sleeper(t), start(t, 'sh', ['-c', 'sleep 600 & echo $!; wait'])];
  const orphan = Number(await until(leader.text));
  const record = { identity: identify(processes, driver.pid), children: [identify(processes, leader.pid)] };
  for (const child of [driver, leader]) {
    assert.equal(probeDriverGone(processes, record).code, 'driver-alive');
    child.kill('SIGKILL');
    await child.ended;
  }
  assert.match(probeDriverGone(processes, record).reason, new RegExp(`^pid ${orphan} `));
  process.kill(orphan, 'SIGKILL');
  await until(() => probeDriverGone(processes, record).answer === 'yes');
});

test("a stranger at a recorded child's pid keeps no driver alive", (t) => {
  const { processes } = scratchContext(t);
  const recycled = { ...identify(processes, sleeper(t).pid), start: 'earlier' };
  assert.equal(probeDriverGone(processes, { identity: recycled, children: [recycled] }).answer, 'yes');
});

test('a question that throws is unknown, and is an obstacle', async (t) => {
  const { clock } = scratchContext(t);
  const checks = await Promise.all([
    check(clock, 'fine', () => yes('')),
    check(clock, 'scan', () => JSON.parse('{')),
    check(clock, 'pane', () => Promise.reject(new Refusal('tmux-failed', ''))),
    check(clock, 'hold', () => no('custody-held', '')),
  ]);
  assert.deepEqual(
    checks.map(({ answer, code }) => `${answer} ${code}`),
    ['yes null', 'unknown scan-unknown', 'unknown tmux-failed', 'no custody-held'],
  );
  assert.equal(firstObstacle(checks).name, 'scan');
});
