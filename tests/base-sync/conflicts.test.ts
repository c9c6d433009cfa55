import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { reportOn } from '../../lib/base-sync/report.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { Death, dying } from '../support/mortal.ts';

const errorsOf = (run) => run.rebase_fixes.map(({ error }) => error);

describe('base-recovery: conflicts', () => {
  test('a conflict costs its slot, changes nothing, and clears once the branch is rebased by hand', async (t) => {
    const box = new Sandbox(t);
    const head = box.conflict();
    await box.run();
    const run = await box.run();
    assert.equal(standing(run), 'stopped:conflict 1/4 e0 #1');
    assert.match(run.base_sync_recovery.stop.detail, /in shared, and no fixer/);
    assert.deepEqual(reportOn(run).conflict, { paths: ['shared'], command: `git rebase ${box.tip}` });
    assert.equal(box.head, head);
    assert.equal(box.sh('git status --porcelain; git branch --list "fm-*"; git worktree list | sed 1d'), '');
    await assert.rejects(box.recover(), { code: 'wrong-state', message: /by hand/ });
    await box.ownerResume();

    box.commit('three', '3');
    assert.equal((await box.run()).base_sync_recovery.stops.length, 2);
    await assert.rejects(box.grant('base-conflict'), { code: 'wrong-state' });
    box.sh('git rebase -q -X theirs origin/main');
    const done = await box.run();
    assert.deepEqual([standing(done), done.base_sync_recovery.stops.length], ['ready 1/4 e0 #1', 2]);
  });

  test('a fixer is told what conflicts, and the commit keeps its whole message', async (t) => {
    const fixer = `cat > "$BOX/input"; echo "$FM_FIX_KIND $FM_BASE_SYNC_RUN $FM_BASE_TIP" > "$BOX/env"; ${SHELL.keepBoth}; exit 1`;
    const box = new Sandbox(t, { fixer });
    box.conflict();
    box.sh(`git commit -q --amend -m '#12 Share' -m '# A heading'; git config rebase.autoSquash true`);
    box.commit('one', 'fixed', { subject: 'fixup! Add one' });
    box.sh('git config commit.cleanup strip');
    box.addTask();
    const run = await box.run();
    assert.equal(standing(run), 'ready 1/4 e0 #1');
    assert.deepEqual(box.subjects, ['Add one', 'Add two', '#12 Share', 'fixup! Add one']);
    assert.equal(box.sh('git log -1 --format=%b HEAD~'), '# A heading');
    assert.equal(box.read('work/shared'), 'start\ntheirs\nours\n');
    const { instruction, paths } = JSON.parse(box.read('input'));
    assert.deepEqual([instruction, paths], ['Add two files.\n', ['shared']]);
    assert.equal(box.read('env'), `conflict ${run.id} ${box.tip}\n`);
  });

  test("Git's state judges a fixer, whatever it exits with", async (t) => {
    const rounds = [
      'true',
      'echo more >> shared',
      `${SHELL.keepBoth}; echo stray >> one`,
      'git add one',
      'git checkout HEAD one shared',
    ];
    const cases = rounds.map((round, index) => `${index + 1}) ${round};;`).join(' ');
    const fixer = `${SHELL.count('fixes')}; case $(grep -c . "$BOX/fixes") in ${cases} esac`;
    const box = new Sandbox(t, { fixer, conflictRounds: 5 });
    const head = box.conflict();
    const run = await box.run();
    assert.deepEqual([standing(run), box.head], ['stopped:conflict 1/4 e0 #1', head]);
    assert.deepEqual(errorsOf(run), [
      'conflicts were left alone: shared',
      'conflict markers remain in shared',
      'files without a conflict were changed: one',
      'changes to files without a conflict were staged',
      'the resolution keeps nothing of the commit',
    ]);
  });

  test('a conflict without markers is not resolved by doing nothing', async (t) => {
    const box = new Sandbox(t, { fixer: `${SHELL.once('idle', 'exit')}; git checkout --theirs image` });
    box.commit('image', '\0theirs', { where: 'origin' });
    box.commit('image', '\0ours');
    assert.deepEqual(errorsOf(await box.run()), ['conflicts were left alone: image', null]);
    assert.equal(box.read('work/image'), '\0ours');
  });

  test('a round is spent by a crash but not by an outage, and the limit is frozen', async (t) => {
    const box = new Sandbox(t, { fixer: 'exit 75', conflictRounds: 2 });
    box.conflict();
    assert.equal(standing(await box.run()), 'waiting:exit_75 1/4 e0 #1');
    box.set({ fixer: SHELL.count('fixes'), conflictRounds: 9 });
    await assert.rejects(box.run({}, dying(box.system(), /^sh /)), Death);
    const run = await box.run();
    assert.equal(standing(run), 'stopped:conflict 1/4 e0 #1');
    assert.deepEqual(
      run.rebase_fixes.map(({ finished, outage }) => [finished, outage]),
      [
        [true, 'exit_75'],
        [false, null],
        [true, null],
      ],
    );
    assert.equal(box.runsOf('fixes').length, 1);
  });

  test('a rebase gives no rounds back to a commit that conflicts again', async (t) => {
    const gate = 'cd "$BOX/origin" && echo again >> shared && git commit -qam Again';
    const box = new Sandbox(t, { gate, fixer: SHELL.keepBoth, conflictRounds: 2 });
    box.conflict();
    assert.equal(standing(await box.run()), 'stopped:conflict 3/4 e0 #3');
  });

  test('a grant reopens the failed operation on its own tip, once', async (t) => {
    const box = new Sandbox(t, { fixer: SHELL.keepBoth, conflictRounds: 0 });
    box.conflict();
    const { tip } = box;
    await box.run();
    await assert.rejects(box.grant('gate'), { code: 'wrong-state' });
    await assert.rejects(box.grant('base-conflict', { pass: 7 }), { code: 'wrong-state' });
    await assert.rejects(box.grant('base-conflict', { head: tip }), { code: 'other-head' });
    box.write('work/stray');
    await assert.rejects(box.grant('base-conflict'), { code: 'unclean' });
    box.sh('rm stray');
    const granted = await box.grant('base-conflict');
    assert.equal(standing(granted), 'active 1/4 e0 #1');
    assert.deepEqual(await box.grant('base-conflict'), granted);
    await assert.rejects(box.grant('base-conflict', { rounds: 2 }), { code: 'request-reused' });

    const newer = box.moveBase();
    const run = await box.run();
    assert.equal(standing(run), 'ready 2/4 e0 #2');
    assert.deepEqual(
      run.base_sync_recovery.operations.map((operation) => operation.tip),
      [tip, newer],
    );
  });

  for (const how of ['a grant', 'hand']) {
    test(`conflicts that were resolved before a stop are kept, to go on from by ${how}`, async (t) => {
      const fixer = `${SHELL.count('fixes')}; grep -q '^<<<' shared && ${SHELL.keepBoth}`;
      const box = new Sandbox(t, { fixer, conflictRounds: 1 });
      box.conflict();
      box.commit('hard', 'theirs\n', { where: 'origin' });
      box.commit('hard', 'ours\n');
      const { conflict } = reportOn(await box.run());
      assert.deepEqual(conflict.paths, ['hard']);
      box.set({ fixer: `${SHELL.count('fixes')}; echo both > hard` });
      if (how === 'hand')
        box.sh(`${conflict.command}; echo both > hard; git add hard; GIT_EDITOR=true git rebase --continue`);
      else await box.grant('base-conflict');
      assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
      assert.deepEqual(box.subjects, ['Add one', 'Add two', 'Write shared', 'Write hard']);
      assert.equal(box.sh('cat shared hard; git branch --list "fm-*"'), 'start\ntheirs\nours\nboth');
      assert.equal(box.runsOf('fixes').length, how === 'hand' ? 2 : 3);
    });
  }

  test("a fix may follow code to the file that the base moved it to, and the fixer's log stays out", async (t) => {
    const fixer = 'git checkout -q --ours shared; echo "start, fixed" > library; echo chatter > fixer.log';
    const box = new Sandbox(t, { fixer });
    box.commit('library', 'start\n', { where: 'origin' });
    box.commit('shared', 'see library\n', { where: 'origin' });
    box.commit('shared', 'start, fixed\n');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.equal(box.sh('git show --name-only --format=; cat library'), 'library\nstart, fixed');
  });

  const link = (digit) => `git update-index --add --cacheinfo 160000,${digit.repeat(40)},module`;
  for (const [fixer, chosen] of [
    ['touch module', '3'],
    [link('4'), '4'],
  ]) {
    test(`a conflicted submodule is resolved by \`${fixer.slice(0, 16)}\``, async (t) => {
      const box = new Sandbox(t, { fixer });
      box.sh(`${link('1')}; git commit -qm Depend`, box.origin);
      box.sh(`git pull -q --rebase origin main; ${link('3')}; git commit -qm Ours`);
      box.sh(`${link('2')}; git commit -qm Theirs`, box.origin);
      assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
      assert.equal(box.sh('git rev-parse HEAD:module'), chosen.repeat(40));
    });
  }

  test('a fixer that drops the commit stops the run for inspection', async (t) => {
    const box = new Sandbox(t, { fixer: 'git rebase --skip' });
    const head = box.conflict();
    assert.deepEqual([standing(await box.run()), box.head], ['stopped:unknown 1/4 e0 #1', head]);
  });
});
