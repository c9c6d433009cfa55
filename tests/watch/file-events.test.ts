import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FileEvents } from '../../lib/watch/file-events.ts';
import { scratchWatch } from '../support/watch.ts';

/** Listens through a disk whose events the test sends by hand. */
async function listening(t) {
  const home = await scratchWatch(t);
  const listeners = new Map();
  const watchDirectory = (directory, onChange) => {
    listeners.set(directory, onChange);
    return () => listeners.delete(directory);
  };
  new FileEvents({ ...home.watch, disk: { ...home.watch.disk, watch: watchDirectory } }, () => {}).listen();
  const change = (name, directory = '.') => {
    listeners.get(home.path(directory))(name);
    const topics = ['poll', 'queue', 'signals', 'worker'];
    return topics.flatMap((topic) => home.watch.agenda.take(topic).map((id) => `${topic} ${id}`.trim()));
  };
  return { ...home, listeners, change };
}

test('an event concerns only its own task', async (t) => {
  const { change } = await listening(t);
  assert.deepEqual(change('a.b.status'), ['signals a.b']);
  assert.deepEqual(change('a.turn-ended.g1.2'), ['signals a']);
  assert.deepEqual(change('a.exited'), ['worker a']);
  assert.deepEqual(change('.control-a.lock'), ['worker a']);
  assert.deepEqual(change('.wake-queue'), ['queue']);
});

test("the watcher's own writes put nothing on its agenda", async (t) => {
  const { change } = await listening(t);
  const own = [
    '.seen-a_status',
    '.hash-crew_fm-a',
    '.last-watcher-beat',
    '.wake-queue.announced',
    '.doorbell-a.lock',
  ];
  for (const name of [...own, '.a.meta.12.tmp', 'a.busy-state.lock', '.gone-a.status'])
    assert.deepEqual(change(name), []);
});

test('an inbox is listened to for as long as it exists', async (t) => {
  const home = await listening(t);
  home.write('a.inbox/001.msg');
  assert.deepEqual(home.change('a.inbox'), ['worker a']);
  assert.deepEqual(home.change('002.msg', 'a.inbox'), ['worker a']);
  assert.deepEqual(home.change('.ladder.json', 'a.inbox'), []);
  home.watch.disk.remove(home.path('a.inbox'));
  home.change('a.inbox');
  assert.equal(home.listeners.size, 1);
});

test('a real change ends the wait', async (t) => {
  const home = await scratchWatch(t);
  const events = new FileEvents(home.watch, () => {});
  t.after(() => events.close());
  events.listen();
  home.watch.agenda.add('poll', '', 60_000);
  home.say('a', 'done: x');
  await home.watch.agenda.wait();
  assert.deepEqual(home.watch.agenda.take('signals'), ['a']);
});
