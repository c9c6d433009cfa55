import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { taskPath } from '../../lib/task/paths.ts';
import { revokeUnusedLaunches, writeLauncher } from '../../lib/worker/launcher.ts';
import { start } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

function setUp(t) {
  const context = scratchContext(t);
  const task = { id: 'one', generation: 's1', worktree: context.cwd };
  context.disk.makeDirectory(taskPath(context.home, task.id, 'launch'));
  const script = writeLauncher(context, task, { argv: ['sh', '-c', 'printf x >>starts'], env: {} });
  return {
    enter: () => start(t, 'sh', [script], { stdio: 'ignore' }).ended,
    revoke: () => revokeUnusedLaunches(context, task),
    starts: () => context.disk.read(join(context.cwd, 'starts'))?.length ?? 0,
  };
}

test('a launcher starts one agent however often it is run, and is then past revoking', async (t) => {
  const { enter, revoke, starts } = setUp(t);
  await Promise.all(Array.from({ length: 5 }, enter));
  assert.equal(starts(), 1);
  assert.ok(revoke());
});

test('a revoked launcher starts nothing', async (t) => {
  const { enter, revoke, starts } = setUp(t);
  assert.equal(revoke(), undefined);
  await enter();
  assert.equal(starts(), 0);
});
