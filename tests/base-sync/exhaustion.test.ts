import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { nextAction } from '../../lib/base-sync/report.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';

describe('base-recovery: exhaustion', () => {
  test('four rebases exhaust an episode, and only the owner opens another', async (t) => {
    const box = new Sandbox(t);
    const { id } = await box.exhaust();
    const { head } = box;
    await box.run();
    const stopped = await box.run({ resume: id });
    assert.equal(standing(stopped), 'stopped:exhausted 4/4 e0 #4');
    assert.deepEqual([box.head, stopped.base_sync_recovery.stops.length], [head, 1]);
    assert.equal(stopped.base_sync_recovery.stop.unverified_sync, false);
    assert.ok(
      nextAction(stopped).endsWith(
        `\`fm-base-sync run -C ${box.work} --resume ${id} --recover-base\` (4/4 in episode 0, 4 lifetime synchronizations)`,
      ),
    );

    const approved = await box.recover({ drive: false });
    assert.match(nextAction(approved), /^Resume the saved run on its pending approval/);
    assert.deepEqual(await box.recover({ drive: false }), approved);
    assert.deepEqual(await box.ownerResume(), approved);

    const done = await box.run();
    assert.equal(standing(done), 'ready 1/4 e1 #5');
    assert.deepEqual(box.subjects, ['Add one', 'Add two']);
    const [approval, another] = done.base_sync_recovery.authorizations;
    assert.deepEqual([approval.consumed, approval.invalidated, another], [true, null, undefined]);
    await assert.rejects(box.recover(), { code: 'wrong-state', message: /approve the merge/ });
  });

  test('an approval is invalidated by whatever changes after it, and the reason stays in view', async (t) => {
    const box = new Sandbox(t);
    box.addTask();
    await box.exhaust();
    const changes = [
      [() => box.moveBase(), /because the base moved/],
      [() => box.write('home/data/one/brief.md', 'Something else.'), /because the instruction was edited/],
      [() => box.commit('three', '3'), /because HEAD moved/],
    ];
    for (const [change, reason] of changes) {
      assert.doesNotMatch(nextAction(await box.ownerResume()), /invalidated/);
      change();
      await box.run();
      const run = await box.run();
      assert.equal(standing(run), 'stopped:exhausted 4/4 e0 #4');
      assert.match(nextAction(run), reason);
    }
    const { authorizations, stops } = box.record.base_sync_recovery;
    assert.deepEqual(
      authorizations.map(({ generation, consumed }) => [generation, consumed]),
      [
        [1, true],
        [2, true],
        [3, true],
      ],
    );
    assert.equal(stops.length, 2);
    assert.equal(box.read('home/state/.wake-queue').trim().split('\n').length, 5);
    assert.equal(standing(await box.recover()), 'ready 1/4 e1 #5');
  });

  test('approval is refused, with the record unchanged, unless all is as it was at the stop', async (t) => {
    const box = new Sandbox(t);
    const earlier = await box.run();
    box.moveBase();
    box.addTask();
    await box.exhaust();
    const before = box.read(box.recordPath);
    const cases = [
      ['touch stray', 'rm stray', 'unclean'],
      ['git switch -qc other', 'git switch -q topic', 'other-branch'],
      ['git commit -qm More --allow-empty', 'git reset -q HEAD~', 'other-head'],
      ['mv "$FM_HOME/state/one.meta" "$BOX"', 'mv "$BOX/one.meta" "$FM_HOME/state"', 'other-task'],
      ['mv "$BOX/origin" "$BOX/away"', 'mv "$BOX/away" "$BOX/origin"', 'network'],
    ];
    for (const [spoil, restore, code] of cases) {
      box.sh(spoil);
      await assert.rejects(box.recover(), { code });
      await assert.rejects(box.ownerResume(), { code });
      box.sh(restore);
    }
    await assert.rejects(box.recover({ id: earlier.id }), { code: 'not-latest' });
    const system = box.system({ FM_BASE_SYNC_RUN: 'any' });
    await assert.rejects(box.recover({ system }), { code: 'not-the-owner' });
    await assert.rejects(box.ownerResume(system), { code: 'not-the-owner' });
    await assert.rejects(box.grant('gate', {}, system), { code: 'not-the-owner' });
    await assert.rejects(box.abandon(box.head, system), { code: 'not-the-owner' });
    assert.equal(box.read(box.recordPath), before);

    box.sh('git rebase -q origin/main');
    assert.equal(standing(await box.run()), 'ready 4/4 e0 #4');
  });

  test('a stop explains a rebase that no gate got to see, and a resumption from before it is no approval', async (t) => {
    const box = new Sandbox(t, { e2e: 'exit 75' });
    box.sh('git pull -q --rebase origin main');
    await box.run();
    await box.ownerResume();
    box.set({ e2e: SHELL.moveBase });
    await box.run();
    const run = await box.run();
    assert.equal(standing(run), 'stopped:exhausted 4/4 e0 #4');
    assert.deepEqual([run.base_sync_recovery.stop.unverified_sync, box.runsOf('gates')], [true, []]);
    assert.match(nextAction(run), /before a gate ran on it/);
  });
});
