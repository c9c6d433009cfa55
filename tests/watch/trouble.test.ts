import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MAX_TASKS } from '../../lib/task/task.ts';
import { forgetPastTrouble, guarded, logTriage } from '../../lib/watch/trouble.ts';
import { scratchWatch } from '../support/watch.ts';

test('a fault is a warning at first, one wake when it lasts, and forgotten when it ends', async (t) => {
  const home = await scratchWatch(t);
  const fail = () => home.reasons(guarded(home.watch, 'the panes', () => assert.fail('tmux did not answer')));
  const endPass = () => forgetPastTrouble(home.watch, home.fleet().names);
  assert.deepEqual([...(await fail()), ...(await fail())], []);
  assert.deepEqual(home.warnings, ['cannot watch the panes: tmux did not answer']);
  endPass();
  home.backdate(61, '.trouble-the-panes');
  assert.deepEqual(await fail(), ['check: cannot watch the panes: tmux did not answer']);
  home.backdate(61, '.trouble-the-panes');
  assert.deepEqual(await fail(), []);
  endPass();
  endPass();
  assert.ok(!home.has('.trouble-the-panes'));
});

test('a damaged record hides no other task', async (t) => {
  const home = await scratchWatch(t);
  home.write('a.meta', '\0');
  home.write('b.meta', 'window=crew:fm-b\n');
  home.addTask('c');
  const { tasks, damaged } = home.fleet();
  assert.deepEqual(
    [[...tasks.keys()], [...damaged.keys()]],
    [
      ['b', 'c'],
      ['a', 'b'],
    ],
  );
});

test('more tasks than the limit are refused before any is read', async (t) => {
  const home = await scratchWatch(t);
  for (let index = 0; index <= MAX_TASKS; index++) home.write(`t${index}.meta`);
  assert.throws(home.fleet, { code: 'too-many-tasks', message: /2001 tasks, and the limit is 2000/ });
});

test('the triage log stays within its limit, in whole lines', async (t) => {
  const home = await scratchWatch(t, { env: { FM_WATCH_TRIAGE_LOG_MAX_BYTES: '500' } });
  for (let index = 0; index < 100; index++) logTriage(home.watch, `absorbed ${index}`);
  assert.ok(home.read('.watch-triage.log').length < 500);
  assert.match(home.read('.watch-triage.log'), /^(\[\S+\] absorbed \d+\n)*\[\S+\] absorbed 99\n$/);
});
