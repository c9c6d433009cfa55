import assert from 'node:assert/strict';
import { test } from 'node:test';
import { awakeByProcessors, createClock, sparingly, waitFor } from '../../lib/system/clock.ts';
import { until } from '../support/processes.ts';

function manualClock() {
  const world = { boot: 'first', awake: 1000 };
  const clock = createClock(
    () => world.boot,
    () => world.awake,
  );
  const sleep = async (milliseconds) => {
    world.awake += milliseconds;
  };
  return { world, clock: { ...clock, sleep } };
}

test('time is counted while the machine is awake, whatever the wall clock does', (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: 0 });
  const { world, clock } = manualClock();
  const mark = clock.mark();
  t.mock.timers.tick(8 * 3_600_000);
  world.awake += 40;
  assert.equal(clock.since(mark), 40);
  Object.assign(world, { boot: 'second', awake: 7 });
  assert.equal(clock.since(mark), 7);
});

test('awake time by processors is that of the core which has run longest, and it advances', async () => {
  const core = (user, idle) => ({ times: { user, nice: 10, sys: 20, idle, irq: 0 } });
  assert.equal(awakeByProcessors([core(100, 200), core(500, 1000)]), 1530);
  assert.throws(() => awakeByProcessors([]), /does not report/);
  const before = awakeByProcessors();
  await until(() => awakeByProcessors() > before);
});

test('a wait ends at its deadline, and zero is an answer', async () => {
  const { world, clock } = manualClock();
  assert.equal(await waitFor(clock, 5000, () => false), undefined);
  assert.equal(Math.round(world.awake), 6000);
  assert.equal(await waitFor(clock, 0, () => 0), 0);
});

test('a waiter that was suspended past its deadline looks once more', async () => {
  const { world, clock } = manualClock();
  const answers = [false, 'late'];
  const look = () => {
    world.awake += 60_000;
    return answers.shift();
  };
  assert.equal(await waitFor(clock, 100, look), 'late');
});

test('a costly look is made at once, then ever more rarely, and at least twice a second', async () => {
  const { world, clock } = manualClock();
  const times = [];
  const look = sparingly(clock, async () => void times.push(world.awake - 1000));
  for (; world.awake < 3000; world.awake += 10) await look();
  assert.deepEqual(times, [0, 100, 200, 400, 800, 1300, 1800]);
});
