import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { reportOn } from '../../lib/base-sync/report.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { checkHistories } from '../support/other-people.ts';

const PURGE_ONE = 'git rebase -q --onto HEAD~2 HEAD~';
const SQUASH = 'git merge -q --squash topic; git commit -qm Squashed';
const REVERT = 'git revert --no-edit HEAD';
const MERGE_BASE = 'git pull -q --no-rebase --no-edit origin main';

function published(t, settings = {}) {
  const box = new Sandbox(t, { push: true, ...settings });
  box.sh('git push -q origin topic');
  return box;
}

async function assertStops(box, kind) {
  const before = box.published();
  assert.deepEqual([reportOn(await box.run()).stop?.kind, box.published()], [kind, before]);
}

async function assertPushes(box, subjects) {
  assert.deepEqual([(await box.run()).status, box.subjects, box.published()], ['ready', subjects, box.head]);
}

describe('base-recovery: what others did to the branch', () => {
  for (const [what, theirs, ours] of [
    ['a commit in the middle', PURGE_ONE, 'true'],
    ['the last commit, after a fetch', 'git reset -q --hard HEAD~', 'git fetch -q'],
    [
      'a commit that was edited here',
      'git reset -q --hard HEAD~',
      'echo 2 > two; git commit -qa --amend --no-edit',
    ],
    [
      'a commit that was squashed here',
      'git reset -q --hard HEAD~',
      'git reset --soft HEAD~2; git commit -qm Both',
    ],
  ]) {
    test(`the purge of ${what} is not undone`, async (t) => {
      const box = published(t);
      box.elsewhere('topic', theirs);
      box.sh(ours);
      await assertStops(box, 'removed');
      box.sh('git fetch -q; git reset -q --hard origin/topic');
      await assertPushes(box, [theirs === PURGE_ONE ? 'Add two' : 'Add one']);
    });
  }

  test('a purge during the gate is not undone, though the rebase gave every commit a new id', async (t) => {
    const gate = SHELL.once(
      'purged',
      `cd "$BOX/origin"; git switch -q topic; ${PURGE_ONE}; git switch -q main`,
    );
    const box = published(t, { gate });
    assert.equal(standing(await box.run()), 'stopped:removed 1/4 e0 #1');
    box.sh('git push -qf origin topic');
    await assertPushes(box, ['Add one', 'Add two']);
  });

  for (const [by, push, prune] of [
    ['hand', (box) => box.sh('git push -q origin topic'), 'true'],
    ['hand with -u', (box) => box.sh('git push -qu origin topic'), 'git fetch -q --prune'],
    ['a run', (box) => box.run(), 'git fetch -q --prune'],
  ]) {
    test(`a branch that was pushed by ${by} and then deleted stays deleted`, async (t) => {
      const box = new Sandbox(t, { push: true });
      await push(box);
      box.sh(`git -C ../origin branch -D topic; ${prune}`);
      await assertStops(box, 'removed');
    });
  }

  test('our own pushed commits may be amended, squashed or dropped', async (t) => {
    const box = published(t);
    box.sh('echo 2 > two; git commit -qa --amend -m Amended');
    await assertPushes(box, ['Add one', 'Amended']);
    box.sh('git reset -q --hard HEAD~; echo 1 > one; git commit -qa --amend -m Alone');
    await assertPushes(box, ['Alone']);
  });

  test('so may those that were made before the branch was, or in another clone', async (t) => {
    const box = new Sandbox(t, { push: true });
    box.sh('git switch -q --detach; git branch -D topic; git switch -qc topic; git push -q origin topic');
    box.sh('git reset -q --hard HEAD~');
    await assertPushes(box, ['Add one']);
    box.sh('rm -rf work; git clone -qb topic origin work', box.directory);
    box.sh('echo 1 > one; git commit -qa --amend -m Amended');
    await assertPushes(box, ['Amended']);
  });

  test("somebody's revert stands, though the base has squashed it away", async (t) => {
    const box = published(t);
    box.elsewhere('topic', REVERT);
    box.elsewhere('main', SQUASH);
    await assertStops(box, 'divergence');
  });

  test("somebody's revert stands, though a pull has merged it beside the rebased commit", async (t) => {
    const box = published(t, { push: false });
    await box.run();
    box.elsewhere('topic', REVERT);
    box.sh('git pull -q --no-rebase --no-edit origin topic');
    box.set({ push: true });
    await assertStops(box, 'removed');
    box.sh('git rm -q two; git commit -qm Agreed');
    assert.deepEqual([(await box.run()).status, box.published()], ['ready', box.head]);
  });

  test("somebody's commit is not dropped for having once been pulled", async (t) => {
    const box = published(t);
    box.elsewhere('topic', 'touch theirs; git add .; git commit -qm Theirs');
    box.sh('git pull -q origin topic; git reset -q --hard HEAD~');
    await assertStops(box, 'divergence');
  });

  for (const [how, update, pull] of [
    ['a merge', 'git merge -q --no-edit main', 'true'],
    ['a merge that was pulled', 'git merge -q --no-edit main', 'git pull -q origin topic'],
    ['a rebase', 'git rebase -q main', 'true'],
  ]) {
    test(`a branch that was updated there by ${how} is synchronized`, async (t) => {
      const box = published(t);
      box.elsewhere('topic', update);
      box.sh(pull);
      box.moveBase();
      await assertPushes(box, ['Add one', 'Add two']);
    });
  }

  test('edits that were made in a merge are kept', async (t) => {
    const box = published(t);
    box.elsewhere('topic', 'git merge -q --no-commit main; echo edited > shared; git commit -qam Update');
    await assertStops(box, 'divergence');
    box.sh('git pull -q origin topic');
    box.moveBase();
    await assertPushes(box, ['Add one', 'Add two', 'Update', 'Merge origin/main into topic']);
    assert.equal(box.read('work/shared'), 'edited\n');
    box.commit('shared', 'clash\n', { where: 'origin' });
    assert.deepEqual(reportOn(await box.run()).conflict, {
      paths: ['shared'],
      command: `git merge ${box.tip}`,
    });
  });
});

describe('base-recovery: what others did to the base', () => {
  /** The branch stands on a commit of the base that adds `leak`. */
  function onLeak(t) {
    const box = new Sandbox(t, { push: true });
    box.commit('leak', 'password', { where: 'origin' });
    box.sh('git pull -q --rebase origin main; git push -q origin topic');
    return box;
  }

  for (const [how, purge] of [
    ['rewound', 'git reset -q --hard HEAD~'],
    ['rewritten', 'git rm -q leak; touch clean; git add .; git commit -q --amend --no-edit'],
    [
      'begun again',
      'git checkout -q --orphan fresh; git rm -qf leak; git commit -qm Fresh; git branch -M main',
    ],
  ]) {
    test(`what a base that was ${how} has lost is left out`, async (t) => {
      const box = onLeak(t);
      box.sh(purge, box.origin);
      await assertPushes(box, ['Add one', 'Add two']);
      assert.equal(box.read('work/leak'), undefined);
    });
  }

  test('that holds for a commit that came with the clone', async (t) => {
    const box = new Sandbox(t, { push: true });
    box.sh('rm -rf work; git clone -q origin work', box.directory);
    box.sh('git switch -qc topic; git -C ../origin reset -q --hard HEAD~; git fetch -q');
    box.commit('mine', 'mine');
    await assertPushes(box, ['Write mine']);
  });

  test('a purged commit that a rebase by hand has copied is not pushed', async (t) => {
    const box = onLeak(t);
    box.sh(`git reset -q --hard HEAD~; ${SHELL.moveBase}`, box.origin);
    box.sh('git fetch -q; git rebase -q origin/main');
    await assertStops(box, 'removed');
  });

  test('the command for a conflict leaves a purged commit out', async (t) => {
    const box = onLeak(t);
    box.sh('git reset -q --hard HEAD~', box.origin);
    box.conflict();
    box.sh(`${reportOn(await box.run()).conflict.command} -X theirs`);
    await assertPushes(box, ['Add one', 'Add two', 'Write shared']);
  });

  test('our commits that the base took and threw out stay on the branch', async (t) => {
    const box = published(t);
    box.sh('git merge -q --no-edit topic', box.origin);
    await box.run();
    box.sh('git reset -q --hard HEAD~', box.origin);
    await assertPushes(box, ['Add one', 'Add two']);
  });

  for (const [how, take] of [
    ['one commit', `git cherry-pick topic~; ${REVERT}`],
    ['a squash', `${SQUASH}; ${REVERT}`],
    ['a merge', `git merge -q --no-edit topic; ${REVERT} -m 1`],
    [
      'a commit, and wrote there anew',
      `git cherry-pick topic; ${REVERT}; echo 2 > two; git add .; git commit -qm Anew`,
    ],
  ]) {
    test(`a base that took and reverted ${how} stops the run`, async (t) => {
      const box = published(t);
      box.elsewhere('main', take);
      await assertStops(box, 'reverted');
    });
  }

  for (const [how, take, undo] of [
    ['one commit', 'git cherry-pick topic', REVERT],
    ['its first commit', 'git cherry-pick topic~', `${REVERT}~`],
    ['a squash', SQUASH, 'git rm -q two; touch three; git add .; git commit -qm Swap'],
  ]) {
    test(`a base that took ${how}, which the branch has undone, keeps it unless a person rebases`, async (t) => {
      const box = published(t);
      box.elsewhere('main', take);
      box.sh(undo);
      await assertStops(box, 'reverted');
      box.sh('git rebase -q -X theirs origin/main');
      assert.equal((await box.run()).status, 'ready');
    });
  }

  for (const [how, move, afterRebase] of [
    ['moves on', 'touch more; git add .; git commit -qm More', 'ready'],
    // A rebase by hand copies the commit that the base has lost.
    ['is rewound', 'git reset -q --hard HEAD~', 'stopped'],
  ]) {
    test(`a base that was merged in after the branch undid its commit, and then ${how}, keeps it`, async (t) => {
      const box = published(t);
      box.elsewhere('main', 'git cherry-pick topic; touch later; git add .; git commit -qm Later');
      box.sh(`${REVERT}; ${MERGE_BASE}; git push -q origin topic`);
      box.elsewhere('main', move);
      await assertStops(box, 'reverted');
      box.sh('git rebase -q -X theirs origin/main');
      assert.equal((await box.run()).status, afterRebase);
    });
  }

  test('what a squashed branch had undone before a merge, and done again, does not stop its further work', async (t) => {
    const box = published(t);
    box.elsewhere('main', 'touch later; git add .; git commit -qm Later');
    box.sh(`${REVERT}; ${MERGE_BASE}; git revert --no-edit HEAD~; git push -q origin topic`);
    box.sh('echo 3 > three; git add .; git commit -qm "Add three"');
    box.elsewhere('main', SQUASH);
    await assertPushes(box, ['Add three']);
  });

  test('what a squashed branch had tried and dropped does not stop its further work', async (t) => {
    const box = published(t);
    box.sh(`touch tried; git add .; git commit -qm Try; ${REVERT}; git commit -q --allow-empty -m Empty`);
    box.sh('git push -q origin topic; echo 3 > three; git add .; git commit -qm "Add three"');
    box.elsewhere('main', SQUASH);
    await assertPushes(box, ['Add three']);
  });

  test('a reverted commit can be offered again by hand, and a revert that was reverted is none', async (t) => {
    const box = published(t);
    box.elsewhere('main', `git cherry-pick topic; ${REVERT}`);
    box.sh('git fetch -q; git rebase -q --reapply-cherry-picks origin/main');
    await assertPushes(box, ['Add one', 'Add two']);
    box.elsewhere('main', `${SQUASH}; ${REVERT}; ${REVERT}`);
    assert.equal((await box.run()).status, 'already_in_base');
  });

  for (const [what, later] of [
    ['edited', 'echo 1 > one'],
    ['deleted a part of', 'git rm -q two'],
    ['renamed', 'git mv one first; git mv two second'],
  ]) {
    test(`a squash that the base has since ${what} is in the base, and only later work is replayed`, async (t) => {
      const box = published(t, { fixer: 'false' });
      box.elsewhere('main', `${SQUASH}; ${later}; git commit -qam Later`);
      assert.equal(standing(await box.run()), 'already_in_base 0/4 e0 #0');
      box.commit('three', '3');
      await assertPushes(box, ['Write three']);
      assert.equal(box.sh('git diff --name-only origin/main'), 'three');
    });
  }

  test('a merge does not bring back what the base has deleted from a squash', async (t) => {
    const box = published(t);
    box.sh('git pull -q --no-rebase --no-commit origin main; echo edited > shared; git commit -qam Update');
    box.elsewhere('main', `${SQUASH}; git rm -q two; git commit -qm Later`);
    await assertStops(box, 'conflict');
  });

  test('whatever others do, between runs and during them, a push brings only our own work', (t) =>
    checkHistories(t, { seed: 1, numRuns: 4 }));
});
