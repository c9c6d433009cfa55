import assert from 'node:assert/strict';
import { test } from 'node:test';
import { observeHeartbeat } from '../../lib/watch/status.ts';
import { scratchWatch } from '../support/watch.ts';

function beatAfter(home, seconds) {
  home.write('.last-heartbeat');
  home.backdate(seconds, '.last-heartbeat');
  return home.reasons(observeHeartbeat(home.watch, home.fleet()));
}

test('a heartbeat wakes only for a status that was never surfaced', async (t) => {
  const home = await scratchWatch(t);
  home.say('a', 'done: x');
  assert.deepEqual(await beatAfter(home, 500), []);
  assert.deepEqual(await beatAfter(home, 601), ['heartbeat']);
  assert.deepEqual(await beatAfter(home, 1201), []);
  assert.equal(home.read('.heartbeat-streak'), '2\n');
});

test('in away mode every heartbeat wakes, each later than the last', async (t) => {
  const home = await scratchWatch(t);
  home.write('.afk');
  assert.deepEqual(await beatAfter(home, 601), ['heartbeat']);
  assert.deepEqual(await beatAfter(home, 601), []);
  assert.deepEqual(await beatAfter(home, 1201), ['heartbeat']);
});

test('a clock that was set back does not silence the schedule', async (t) => {
  const home = await scratchWatch(t);
  home.write('.afk');
  assert.deepEqual(await beatAfter(home, -3600), ['heartbeat']);
});
