import assert from 'node:assert/strict';
import { test } from 'node:test';
import { echoWindow, observeEchoBatch } from '../../lib/firstmate/watch/fork/echoes.ts';
import { readWakes } from '../../lib/task/wake-queue.ts';
import { SignalObserver } from '../../lib/watch/signals.ts';
import { epochAgo, scratchWatch } from '../support/watch.ts';

const look = (home) => home.reasons(new SignalObserver(home.watch).observe(home.fleet().signalling));
const flush = (home) => home.reasons(observeEchoBatch(home.watch));
const overdue = (home, name) => home.write('.echo-batch', `${epochAgo(121)}\t${home.path(name)}\n`);

async function dnthHome(t) {
  const home = await scratchWatch(t, { lineage: 'dnth', env: { FM_SIGNAL_GRACE: '0' } });
  for (const id of ['a', 'b']) home.addTask(id);
  return home;
}

test('the window is 60 to 300 seconds or off, and a typo does not turn it off', async (t) => {
  const home = await dnthHome(t);
  for (const [text, window] of [
    ['90\r\n', 90],
    [' Off ', 0],
    ['5', 120],
    ['soon', 120],
  ]) {
    home.switchOn('wake-echo-batch', text);
    assert.equal(echoWindow(home.watch), window);
  }
});

test('a routine signal waits for its window', async (t) => {
  const home = await dnthHome(t);
  home.say('a', 'working: x');
  assert.deepEqual([...(await look(home)), ...(await flush(home))], []);
  assert.match(home.read('.echo-batch'), /^\d+\t.*a\.status\n$/);
  overdue(home, 'a.status');
  assert.deepEqual(await flush(home), ['signal: a.status']);
  assert.ok(!home.has('.echo-batch'));
});

test('an urgent wake does not wait, and takes the batch along', async (t) => {
  const home = await dnthHome(t);
  home.say('a', 'working: x');
  await look(home);
  home.say('b', 'failed: x');
  assert.deepEqual(await look(home), ['signal: b.status']);
  assert.deepEqual(
    readWakes(home.watch).map(({ key }) => key),
    ['b.status', 'a.status'],
  );
});

test('a turn end with nothing new is dropped only while the pane shows a blocking call', async (t) => {
  const home = await dnthHome(t);
  home.crew('a', 'working', 'status-log');
  overdue(home, 'a.turn-ended.g1');
  assert.equal((await flush(home)).length, 1);
  home.screens.set('a', 'output\n⎋ Blocking on the run\n\n');
  overdue(home, 'a.turn-ended.g1');
  assert.deepEqual(await flush(home), []);
  assert.match(home.read('.watch-triage.log'), /drop rule=no-change/);
  home.write('a.inbox/handled/001.msg');
  home.backdate(-5, 'a.inbox/handled/001.msg');
  overdue(home, 'a.turn-ended.g1');
  assert.equal((await flush(home)).length, 1);
});

test('a turn end at a gate is dropped once its question has been answered', async (t) => {
  const home = await dnthHome(t);
  home.screens.set('a', '⎋ Blocking');
  home.crew('a', 'parked', 'run-step', 'parked at review');
  home.say('a', 'needs-decision [key=nm-1-review]: fix?');
  overdue(home, 'a.turn-ended.g1');
  assert.equal((await flush(home)).length, 1);
  home.say('a', 'resolved [key=nm-1-review]: yes');
  overdue(home, 'a.turn-ended.g1');
  assert.deepEqual(await flush(home), []);
  assert.match(home.read('.watch-triage.log'), /drop rule=answered-gate/);
});
