import assert from 'node:assert/strict';
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  acknowledgeWakes,
  compactWakes,
  distinctWakes,
  queueWakes,
  readDowntime,
  readWakes,
  wakeQueuePath,
} from '../../lib/task/wake-queue.ts';
import { scratchContext } from '../support/scratch.ts';

const check = (key, payload = key) => ({ kind: 'check', key, payload });
const payloads = (wakes) => wakes.map(({ payload }) => payload);
const numbers = (context) => readWakes(context).map(({ seq }) => seq);

test('the distinct view shows the latest wake of a key in the place of the first', async (t) => {
  const context = scratchContext(t);
  await queueWakes(context, [check('a', 'old'), check('b', 'tab\tand\nline'), check('a', 'new')]);
  assert.deepEqual(payloads(distinctWakes(readWakes(context))), ['new', 'tab and line']);
});

test('an acknowledgement leaves later wakes, and closes the downtime only when none is left', async (t) => {
  const context = scratchContext(t);
  await queueWakes(context, [check('a'), check('b')]);
  assert.equal(await acknowledgeWakes(context, ({ seq }) => seq <= 1), 1);
  assert.equal(readDowntime(context).status, 'pending');
  assert.equal(await acknowledgeWakes(context, ({ seq }) => seq <= 2), 1);
  assert.equal(readDowntime(context).status, 'acked');
  await queueWakes(context, [check('c')]);
  assert.deepEqual(numbers(context), [3]);
});

test('compacting keeps the latest wake of each key, and all that are new', async (t) => {
  const context = scratchContext(t);
  await queueWakes(
    context,
    ['a', 'b', 'a', 'a', 'a'].map((key) => check(key)),
  );
  await compactWakes(context, 3);
  assert.deepEqual(numbers(context), [2, 4, 5]);
});

test('a row cut short and a lost counter cost no later wake', async (t) => {
  const context = scratchContext(t);
  await queueWakes(context, [check('a')]);
  appendFileSync(wakeQueuePath(context), '170000');
  rmSync(join(context.home.state, '.wake-queue.seq'));
  await queueWakes(context, [check('b')]);
  assert.deepEqual(numbers(context), [1, 2]);
});

test('a counter that fell behind gives no number twice', async (t) => {
  const context = scratchContext(t);
  await queueWakes(context, [check('a'), check('b')]);
  writeFileSync(join(context.home.state, '.wake-queue.seq'), '1\n');
  await queueWakes(context, [check('c')]);
  assert.deepEqual(numbers(context), [1, 2, 3]);
});
