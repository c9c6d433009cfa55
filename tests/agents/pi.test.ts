import { test } from 'node:test';
import { assemble } from './crew.ts';
import { assertRecovers, spawnWithWork } from './work.ts';

test('pi with a blocked event loop is recovered, with its work kept and its detached job ended', async (t) => {
  const crew = await assemble(t, ['pi']);
  const before = await spawnWithWork(crew, 'pi');
  await crew.wedge('block');
  await assertRecovers(crew, before);
});
