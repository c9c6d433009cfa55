import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { reportOn } from '../../lib/base-sync/report.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { Death, dying } from '../support/mortal.ts';

const NEEDS_FIX = `${SHELL.count('gates')}; echo it is broken; test -e fixed`;

describe('base-recovery: verification', () => {
  test('a red gate is not run again until HEAD or the commands change, or a grant says so', async (t) => {
    const box = new Sandbox(t, { gate: [NEEDS_FIX, SHELL.count('second')], push: true });
    await box.run();
    const run = await box.run();
    assert.equal(standing(run), 'stopped:verification 1/4 e0 #1');
    const { name, command, log } = reportOn(run).failed_check;
    assert.deepEqual([name, command, box.read(log)], ['gate', NEEDS_FIX, 'it is broken\n']);
    assert.deepEqual([box.runsOf('gates').length, box.runsOf('second'), run.push], [1, [], null]);
    await box.grant('gate');
    await box.run();
    box.set({ gate: NEEDS_FIX });
    await box.run();
    assert.equal(box.runsOf('gates').length, 3);
    box.commit('fixed', '');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });

  test("a fixer's edits are committed, and everything is verified again", async (t) => {
    const fixer = 'cat > "$BOX/input"; echo $FM_FIX_KIND > fixed; git add fixed';
    const box = new Sandbox(t, {
      gate: NEEDS_FIX,
      fixer,
      e2e: SHELL.count('e2e'),
      review: SHELL.count('reviews'),
    });
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.deepEqual([box.subjects.at(-1), box.read('work/fixed')], ['Fix what the gate reported', 'gate\n']);
    assert.equal(JSON.parse(box.read('input')).output, 'it is broken\n');
    for (const name of ['gates', 'e2e', 'reviews']) assert.deepEqual(box.runsOf(name).slice(1), [box.head]);
  });

  for (const [gate, fixer, committed] of [
    ['grep -q fix one', 'echo fix >> one', 'one'],
    ['test -e "new/fix[1]"', 'mkdir new; touch "new/fix[1]" new/fix1', 'new/fix[1]'],
    ['false', 'echo try >> one', 'one'],
  ]) {
    test(`of \`${fixer}\` and a log, only the fix is committed`, async (t) => {
      const box = new Sandbox(t, { gate, fixer: `${fixer}; echo chatter > fixer.log` });
      const { set_aside, status } = await box.run();
      assert.equal(status, gate === 'false' ? 'stopped' : 'ready');
      assert.equal(box.sh('git show --name-only --format=; git status --porcelain'), committed);
      assert.equal(box.read(`${set_aside[0]}/fixer.log`), 'chatter\n');
    });
  }

  test('fix rounds last for the whole run, through rebases and new episodes', async (t) => {
    const box = new Sandbox(t, { gate: 'false', fixer: `${SHELL.count('fixes')}; echo try >> one` });
    await box.run();
    box.commit('three', '3');
    await box.exhaust();
    box.set({ gate: 'false' });
    assert.equal(standing(await box.recover()), 'stopped:verification 1/4 e1 #5');
    assert.equal(box.runsOf('fixes').length, 1);
    await box.grant('gate', { rounds: 2 });
    await box.run();
    assert.equal(box.runsOf('fixes').length, 3);
  });

  test('an interrupted fixer has spent its round, and its edits are kept', async (t) => {
    const box = new Sandbox(t, { gate: 'false', fixer: 'echo half > fixed' });
    await assert.rejects(box.run({}, dying(box.system(), /^git add/)), Death);
    await assert.rejects(box.run(), { code: 'unclean' });
    box.commit('fixed', box.read('work/fixed'));
    assert.match((await box.run()).base_sync_recovery.stop.detail, /no round left/);
  });

  for (const [fixer, reason] of [
    ['true', /changed nothing/],
    ['git reset -q --hard HEAD~; touch fixed', /rewrote the branch, which was at [0-9a-f]{40}/],
  ]) {
    test(`a fixer that runs \`${fixer}\` stops the run`, async (t) => {
      const box = new Sandbox(t, { gate: NEEDS_FIX, fixer, gateFixRounds: 3 });
      const run = await box.run();
      assert.match(run.base_sync_recovery.stop.detail, reason);
      assert.equal(run.gate_fixes.length, 1);
    });
  }

  test('a timeout is red', async (t) => {
    const run = await new Sandbox(t, { e2e: 'sleep 600', timeout: 1 }).run();
    assert.match(run.base_sync_recovery.stop.detail, /the e2e `sleep 600` timed out/);
  });

  test('a verdict does not count if the worktree changed under the check', async (t) => {
    const box = new Sandbox(t, { gate: 'touch litter' });
    await assert.rejects(box.run(), { code: 'unclean', message: /after the gate/ });
    box.sh('rm litter');
    box.set({ gate: 'git commit -q --allow-empty -m Sneak' });
    await assert.rejects(box.run(), { code: 'head-moved' });
    assert.deepEqual([box.record.status, box.record.gate], ['active', null]);
  });

  test('a clean review carries across a rebase only if every patch is kept', async (t) => {
    const moves = `${SHELL.once('first', `${SHELL.moveBase}; exit`)}; ${SHELL.once('second', 'cd "$BOX/origin"; echo theirs >> shared; git commit -qam Clash')}`;
    const checks = { gate: moves, e2e: SHELL.count('e2e'), review: SHELL.count('reviews') };
    const box = new Sandbox(t, { ...checks, fixer: SHELL.keepBoth });
    box.commit('shared', 'start\nours\n');
    assert.equal(standing(await box.run()), 'ready 3/4 e0 #3');
    const [first, , third] = box.runsOf('e2e');
    assert.deepEqual(box.runsOf('reviews'), [first, third]);
  });

  test('a red review calls the fixer while a round is left to judge the fix', async (t) => {
    const review = `${SHELL.count('reviews')}; test -e "$BOX/content"`;
    const box = new Sandbox(t, {
      review,
      fixer: 'echo $FM_FIX_KIND >> notes; git add notes',
      reviewRounds: 2,
    });
    await box.run();
    assert.deepEqual([box.runsOf('reviews').length, box.read('work/notes')], [2, 'review\n']);
    await assert.rejects(box.grant('gate'), {
      code: 'wrong-state',
      message: /for want of a review round, not a gate one/,
    });
    box.commit('three', '3');
    assert.match((await box.run()).base_sync_recovery.stop.detail, /no review round is left/);
    await box.grant('review');
    await box.run();
    box.write('content');
    await box.grant('review', { request: 'second' });
    assert.deepEqual([standing(await box.run()), box.runsOf('reviews').length], ['ready 1/4 e0 #1', 4]);
  });
});
