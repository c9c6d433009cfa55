// The built library, imported by the package's name. tests/package.bats does the same from an installed tarball.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openHome, Refusal } from 'fm-custody';
import { startCrew } from '../support/crew.ts';
import { until } from '../support/processes.ts';

const refused = (code) => (error) => error instanceof Refusal && error.code === code;

test('a script drives a task through the library', async (t) => {
  const { context, run, read } = await startCrew(t, { FM_CONTROL_SETTLE_WAIT: '60' });
  const home = await openHome({ env: context.env });
  const before = home.readTask('a');
  const now = { purpose: 'a test', waitMs: 0 };

  await t.test('it reads the record', () => {
    assert.deepEqual(home.listTasks(), ['a']);
    assert.deepEqual([before.harness, before.values.spawn_gen], ['claude', before.generation]);
    assert.throws(() => home.readTask('b'), refused('unknown-task'));
  });

  await t.test(
    'custody keeps commands out, rings for an instruction once it has ended, and ends with a throw',
    async () => {
      const hold = () => run('fm-custody', 'hold', 'a', '--wait', '0', '--', 'true').ended;
      const work = async ({ task }) => {
        assert.equal(await hold(), 75);
        const send = () => home.send(task.id, 'run: echo 42 >answer', { deliveryId: 'once' });
        assert.deepEqual(await send(), { seq: 1, duplicate: false, rang: false });
        assert.equal((await send()).duplicate, true);
        await home.relaunch(task.id, { note: 'Too early.' });
      };
      await assert.rejects(home.withCustody('a', now, work), /^Error: lock order: the control lock/);
      assert.equal(await hold(), 0);
      await until(() => read('home/worktrees/a/answer') === '42\n');
    },
  );

  await t.test('locks are taken in order, and calls side by side are rivals', async () => {
    const exit = () => run('fm-control', 'a', 'exit').ended;
    assert.notEqual(await home.withLocks('a', { locks: ['meta', 'control', 'meta'] }, exit), 0);
    const steps = [];
    const work = async () => steps.push('in') && steps.push(await context.clock.sleep(5).then(() => 'out'));
    await Promise.all([1, 2].map(() => home.withLocks('a', { locks: ['meta'] }, work)));
    assert.deepEqual(steps, ['in', 'out', 'in', 'out']);
  });

  await t.test('bad input is refused, and changes nothing', async () => {
    await assert.rejects(home.withLocks('a', { locks: ['toString'] }, assert.fail), refused('bad-option'));
    await assert.rejects(
      home.withCustody('a', { ...now, waitMs: Number.NaN }, assert.fail),
      refused('bad-option'),
    );
    await assert.rejects(home.send('a', ' '), refused('empty-instruction'));
    await assert.rejects(home.send('a', 'x'.repeat(2 ** 22 + 1)), refused('input-too-large'));
    await assert.rejects(home.relaunch('a', {}), refused('note-missing'));
    await assert.rejects(home.relaunch('a', { note: 'x', effort: 'huge' }), refused('bad-option'));
    assert.deepEqual(home.readTask('a'), before);
  });

  await t.test('a relaunch replaces the worker, and keeps its work', async () => {
    const { task } = await home.relaunch('a', { note: 'Carry on.' });
    assert.notEqual(task.generation, before.generation);
    assert.deepEqual([read('home/worktrees/a/answer'), read('user/overlaps')], ['42\n', '']);
    assert.match(read('home/data/a/brief.md'), /Carry on\./);
  });
});
