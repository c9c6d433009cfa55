import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tellSupervisor } from '../../lib/task/outbox.ts';
import { readWakes } from '../../lib/task/wake-queue.ts';
import { scratchContext } from '../support/scratch.ts';

const untold = ['first', 'second'].map((text) => ({ key: 'tool:one', text }));
const queued = (context) => readWakes(context).map(({ payload }) => payload);

test('a message is queued before it is struck off, and a crash between the two does not repeat it', async (t) => {
  const context = scratchContext(t);
  await assert.rejects(tellSupervisor(context, { untold, markTold: () => assert.fail('killed') }), /killed/);
  assert.deepEqual(queued(context), ['check: first']);
  const told = [];
  await tellSupervisor(context, { untold, markTold: (message) => told.push(message) });
  assert.deepEqual([queued(context), told], [['check: first', 'check: second'], untold]);
});

test('a message that could not be queued stays untold', async (t) => {
  const context = scratchContext(t);
  t.mock.method(context.disk, 'replace', () => assert.fail('ENOSPC'));
  const markTold = t.mock.fn();
  await assert.rejects(tellSupervisor(context, { untold, markTold }), /ENOSPC/);
  assert.equal(markTold.mock.callCount(), 0);
});
