import assert from 'node:assert/strict';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { identityOf } from '../../lib/custody/identity.ts';
import { scanWriters } from '../../lib/worker/family.ts';
import { writeLauncher } from '../../lib/worker/launcher.ts';
import { updateWorkerRecord } from '../../lib/worker/record.ts';
import { start, until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';
import { taskOn } from './support.ts';

test('a stop spares what the launcher runs to tidy the terminal, but not what the agent left in its group', async (t) => {
  const context = scratchContext(t);
  const task = taskOn('pi', { worktree: context.cwd, spawn_gen: 's1' });
  const shell = start(t, 'sh', ['-c', '(sleep 600 & echo $!); sleep 600 & echo $!; wait'], {
    cwd: context.cwd,
  });
  const [, leftOver] = await until(() => /(\d+)\n\d+\n/.exec(shell.text()));
  const launcher = identityOf(context.processes, context.processes.get(shell.pid));
  updateWorkerRecord(context, task, { launcher });
  const { members } = await scanWriters(context, task, { agent: null, members: [], spared: [launcher] });
  assert.deepEqual(
    members.map(({ pid }) => pid),
    [Number(leftOver)],
  );
});

for (const [fate, meanwhile, hasRun] of [
  ['starts its agent once there is room', () => {}, true],
  ['starts nothing if it was removed meanwhile', (script) => rmSync(script), false],
] as const) {
  test(`a launcher that cannot make its token ${fate}`, async (t) => {
    const context = scratchContext(t);
    const task = taskOn('pi', { worktree: context.cwd, spawn_gen: 's1' });
    context.disk.makeDirectory(join(context.home.state, 'a.launch'));
    const script = writeLauncher(context, task, { argv: ['touch', 'ran'], env: { FM_TASK_ID: 'a' } });
    // A file in the token's place fails `ln` as a full disk does.
    writeFileSync(`${script}.token`, '');
    const launcher = start(t, 'sh', [script]);
    await until(() => context.processes.descendants(launcher.pid).some(({ name }) => name === 'sleep'));
    meanwhile(script);
    rmSync(`${script}.token`);
    await launcher.ended;
    assert.equal(existsSync(join(context.cwd, 'ran')), hasRun);
  });
}
