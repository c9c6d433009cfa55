import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readWakes, tellSupervisor } from '../../lib/task/wake-queue.ts';
import { scratchContext } from '../support/scratch.ts';

const queued = (context) => readWakes(context).map(({ payload }) => payload);

test('a message that is told again, as after a crash before it was struck off, is not repeated', async (t) => {
  const context = scratchContext(t);
  await tellSupervisor(context, 'tool:one', 'first');
  assert.deepEqual(queued(context), ['check: first']);
  for (const text of ['first', 'second']) await tellSupervisor(context, 'tool:one', text);
  assert.deepEqual(queued(context), ['check: first', 'check: second']);
});

test('a message that could not be queued fails, so that its sender keeps it', async (t) => {
  const context = scratchContext(t);
  t.mock.method(context.disk, 'replace', () => assert.fail('ENOSPC'));
  await assert.rejects(tellSupervisor(context, 'tool:one', 'first'), /ENOSPC/);
  assert.deepEqual(queued(context), []);
});
