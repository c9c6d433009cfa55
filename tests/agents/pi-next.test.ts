// A pi that has agent_settled.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testActivity } from './common.ts';
import { assemble } from './crew.ts';
import { testExtension } from './extension.ts';

testExtension('pi-next', 'pi');

test('pi-next stays in its turn while it retries a failing model', async (t) => {
  const crew = await assemble(t, ['pi-next']);
  crew.model.before = () => crew.model.requests.length === 1 && 500;
  await crew.spawn('pi', '');
  await crew.untilTurnEnds();
  assert.equal(crew.model.requests.length, 2);
  // The launch, the session's start, and one turn.
  assert.match(crew.read(crew.state('busy-state')), / seq=4 /);
});

testActivity('pi-next', { harness: 'pi', error: { code: null } });
