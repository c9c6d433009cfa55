import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import {
  acknowledgeWakes,
  publishDowntime,
  queueWakes,
  readDowntime,
  readWakes,
} from '../../lib/task/wake-queue.ts';
import { announceQueue } from '../../lib/watch/deliver.ts';
import { scratchWatch } from '../support/watch.ts';

const queue = (home, key, payload) => queueWakes(home.watch, [{ kind: 'check', key, payload }]);

/** A new watcher's observers, and a way to ask them what there is to say of the queue. */
async function start(home, reclaimed = false) {
  const observers = home.watch.duties.observers?.(home.watch) ?? [];
  for (const observer of observers) await observer.begin?.(reclaimed);
  return async () => {
    const reasons = [];
    for (const observer of observers) reasons.push(...(await home.reasons(observer.queueChanged?.() ?? [])));
    return reasons;
  };
}

async function announced({ watch }) {
  const reasons = [];
  for await (const { reason } of announceQueue(watch)) reasons.push(reason);
  return reasons;
}

test('alone, each queued wake is said once and a gap between watchers is no news', async (t) => {
  const home = await scratchWatch(t);
  await queue(home, 'recovery:a', 'check: a recovered');
  await queue(home, 'other', 'no prefix');
  assert.deepEqual(await (await start(home, true))(), []);
  assert.deepEqual(await announced(home), ['check: a recovered', 'check: no prefix']);
  assert.deepEqual(await announced(home), []);
});

test('alone, a queue that nobody acknowledges stays small and loses nothing unsaid', async (t) => {
  const home = await scratchWatch(t);
  for (let round = 0; round < 10; round++) {
    const payloads = Array.from({ length: 50 }, (_, index) => `check: ${round}.${index}`);
    await queueWakes(
      home.watch,
      payloads.map((payload) => ({ kind: 'check', key: 'same', payload })),
    );
    assert.deepEqual(await announced(home), payloads);
  }
  assert.ok(readWakes(home.watch).length < 200);
});

test('in a checkout, a gap is announced until it is acknowledged', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream' });
  assert.deepEqual(await (await start(home))(), []);
  await publishDowntime(home.watch);
  for (let run = 0; run < 4; run++) assert.deepEqual(await (await start(home))(), ['check: rearm-resurface']);
  assert.equal(readDowntime(home.watch).status, 'announced');
  await acknowledgeWakes(home.watch, ({ seq }) => seq <= 0);
  assert.deepEqual(await (await start(home))(), []);
});

test('a running watcher gives the real reason of a wake that another process queues', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream' });
  const look = await start(home);
  await queue(home, 'sweep', 'check: two threads to answer');
  assert.deepEqual(await look(), ['check: two threads to answer']);
});

test('a successor is silent about the gap, but not about a recovery', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream', env: { FM_WATCH_HANDLING_SUCCESSOR: '1' } });
  await queue(home, 'other', 'check: being handled');
  const look = await start(home, true);
  assert.deepEqual(await look(), []);
  await queue(home, 'recovery:a', 'check: a escalated');
  assert.deepEqual(await look(), ['check: a escalated']);
  assert.deepEqual(await look(), []);
});

test('a marker that cannot be read is set aside and announced', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream' });
  home.write('.watcher-down', 'rubbish');
  assert.deepEqual(await (await start(home))(), ['check: rearm-resurface']);
  const aside = readdirSync(home.path('.')).find((name) => name.startsWith('.watcher-down.invalid.'));
  assert.equal(home.read(`${aside}/marker`), 'rubbish');
});

test('dnth stops announcing a gap that nobody acknowledges, and says so once', async (t) => {
  const home = await scratchWatch(t, { lineage: 'dnth' });
  await publishDowntime(home.watch);
  const counts = [];
  for (let run = 0; run < 4; run++) counts.push((await (await start(home))()).length);
  assert.deepEqual(counts, [1, 1, 0, 0]);
  assert.deepEqual(
    readWakes(home.watch).map(({ key }) => key),
    ['rearm-resurface'],
  );
});

test('process events and bridge requests ring once, in their own words', async (t) => {
  const home = await scratchWatch(t, { lineage: 'dnth', env: { FM_WATCH_HANDLING_SUCCESSOR: '1' } });
  home.switchOn('ext-bridge');
  const look = await start(home);
  await queue(home, 'procevent:build:1', 'check: x');
  assert.deepEqual(await look(), ['check: process-event result captured: procevent:build:1']);
  for (const slug of 'abcd') await queue(home, `ext-request:${slug}`, slug);
  assert.deepEqual(await look(), ['check: a; b; c; +1 more (see EXT REQUESTS AWAITING ANSWER in the drain)']);
  assert.deepEqual(await look(), []);
});
