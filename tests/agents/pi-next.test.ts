// A pi that has agent_settled.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assemble } from './crew.ts';
import { testExtension } from './extension.ts';

testExtension('pi-next', 'pi');

test('pi-next stays in its turn while it retries a failing model', async (t) => {
  const crew = await assemble(t, ['pi-next']);
  crew.model.failures = 1;
  await crew.spawn('pi', '');
  await crew.untilTurnEnds();
  assert.equal(crew.model.requests.length, 2);
  // The launch, the session's start, and one turn.
  assert.match(crew.read(crew.state('busy-state')), / seq=4 /);
});
