import assert from 'node:assert/strict';
import { test } from 'node:test';
import { appendStatusLine } from '../../lib/task/status-log.ts';
import { queueWakes, readWakes } from '../../lib/task/wake-queue.ts';
import { describeNews, newsAmong } from '../../lib/views/wakes.ts';
import { scratchContext } from '../support/scratch.ts';

test("a task's signals are one line in its own words, and a quiet screen hides no death", async (t) => {
  const context = scratchContext(t);
  appendStatusLine(context, 'a.b', 'blocked: no disk');
  const wakes = [
    ['signal', 'a.b.status', 'signal: paths'],
    ['stale', 'crew:fm-c', 'stale: crew:fm-c (the agent has exited (137))'],
    ['signal', 'a.b.turn-ended', 'signal: paths'],
    ['stale', 'crew:fm-c', 'stale: crew:fm-c'],
    ['stale', 'crew:fm-c', 'stale: crew:fm-c'],
    ['check', 'recovery:c', 'check: recovery of c recovered'],
  ];
  await queueWakes(
    context,
    wakes.map(([kind, key, payload]) => ({ kind, key, payload })),
  );
  assert.deepEqual(
    newsAmong(readWakes(context)).map((wake) => `${wake.seq} ${describeNews(context, wake)}`),
    [
      '2 c: the agent has exited (137)',
      '3 a.b last said blocked: no disk',
      '5 c: its screen has stopped changing',
      '6 recovery of c recovered',
    ],
  );
});
