import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { FAULTS, startGitHub } from '../support/github.ts';
import { Death, dying, mortal } from '../support/mortal.ts';

const ADD_FOREIGN =
  'cd "$BOX/origin"; git switch -q topic; touch foreign; git add .; git commit -qm Foreign; git switch -q main';

const pushed = (box) => box.sh('git rev-parse topic', box.origin);

async function withPullRequest(t) {
  const box = new Sandbox(t, { closeIntegrated: true });
  const github = await startGitHub(t, `${box.origin}/.git`);
  Object.assign(box.env, github.env);
  box.sh(`git remote set-url origin ${github.remoteUrl}; git push -q origin topic`);
  box.sh('git merge -q --squash topic; git commit -qm Squashed', box.origin);
  return { box, github };
}

describe('base-recovery: delivery', () => {
  test('the verified HEAD is pushed over our own earlier one, without tags', async (t) => {
    const box = new Sandbox(t, { push: true });
    box.sh('git push -q origin topic; git tag -am Tag private main; git config push.followTags true');
    const lease = box.head;
    assert.deepEqual((await box.run()).push, { head: box.head, lease, done: true });
    assert.deepEqual([pushed(box), box.sh('git tag', box.origin)], [box.head, '']);
  });

  test('a remote branch that an earlier run rebased away from is still ours', async (t) => {
    const box = new Sandbox(t, { fixer: SHELL.keepBoth });
    box.conflict();
    box.sh('git push -q origin topic');
    await box.run();
    box.moveBase();
    box.set({ push: true });
    assert.deepEqual([standing(await box.run()), pushed(box)], ['ready 1/4 e0 #1', box.head]);
  });

  test('foreign commits stop the run before a slot is spent, until they are brought in', async (t) => {
    const box = new Sandbox(t, { push: true });
    box.sh(`git push -q origin topic; ${ADD_FOREIGN}`);
    const [seen, foreign] = [box.head, pushed(box)];
    const run = await box.run();
    assert.equal(standing(run), 'stopped:divergence 0/4 e0 #0');
    assert.match(run.base_sync_recovery.stop.detail, new RegExp(foreign.slice(0, 12)));
    assert.equal(box.sh('git rev-parse origin/topic'), seen);
    await assert.rejects(box.recover(), { code: 'wrong-state' });
    box.commit('three', '3');
    box.sh(`git cherry-pick ${foreign}`);
    assert.deepEqual([standing(await box.run()), pushed(box)], ['ready 1/4 e0 #1', box.head]);
  });

  for (const [what, amend] of [
    ['message', 'git commit -q --amend -m Reworded'],
    [
      'whitespace',
      'git show --name-only --format= | xargs sed -i "s/^/  /"; git commit -qa --amend --no-edit',
    ],
  ]) {
    test(`an amend of only the ${what} is kept if it is someone else's, and pushed if it is ours`, async (t) => {
      const [theirs, ours] = [new Sandbox(t, { push: true }), new Sandbox(t, { push: true })];
      theirs.sh(
        `git push -q origin topic; cd "$BOX/origin"; git switch -q topic; ${amend}; git switch -q main`,
      );
      const amended = pushed(theirs);
      assert.deepEqual(
        [standing(await theirs.run()), pushed(theirs)],
        ['stopped:divergence 0/4 e0 #0', amended],
      );
      theirs.sh(`git reset -q --hard HEAD^; git cherry-pick -x ${amended}`);
      assert.deepEqual([standing(await theirs.run()), pushed(theirs)], ['ready 1/4 e0 #1', theirs.head]);

      ours.sh(`git push -q origin topic; ${amend}`);
      assert.deepEqual([standing(await ours.run()), pushed(ours)], ['ready 1/4 e0 #1', ours.head]);
    });
  }

  test('a commit that arrives during the gate, or just before the push, is never overwritten', async (t) => {
    const box = new Sandbox(t, { push: true, gate: SHELL.once('arrived', ADD_FOREIGN) });
    box.sh('git push -q origin topic');
    assert.equal(standing(await box.run()), 'stopped:divergence 1/4 e0 #1');
    box.sh(`git cherry-pick ${pushed(box)}`);
    const racing = mortal(box.system(), (step) => {
      if (step.startsWith('git push')) box.sh(ADD_FOREIGN.replace('foreign', 'late'));
    });
    assert.equal(standing(await box.run({}, racing)), 'stopped:publication 1/4 e0 #1');
    assert.equal(standing(await box.run()), 'stopped:divergence 1/4 e0 #1');
    assert.match(box.sh('git ls-tree topic', box.origin), /late/);
  });

  test('a refused push is retried alone, and one that arrived is not repeated', async (t) => {
    const box = new Sandbox(t, { push: true });
    box.write('origin/.git/hooks/pre-receive', `#!/bin/sh\n${SHELL.count('pushes')}; test -e "$BOX/open"\n`);
    box.sh('chmod +x .git/hooks/pre-receive', box.origin);
    await box.run();
    const run = await box.run();
    assert.deepEqual(
      [standing(run), run.base_sync_recovery.stops.length],
      ['stopped:publication 1/4 e0 #1', 1],
    );
    await assert.rejects(box.recover(), { code: 'wrong-state', message: /Retry the push/ });
    box.write('open');
    await assert.rejects(box.run({}, dying(box.system(), /^git push/, 'after')), Death);
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.deepEqual([box.read('pushes').length, box.runsOf('gates').length], [3, 1]);
  });

  for (const [how, merge] of [
    ['patch by patch', 'git cherry-pick main..FETCH_HEAD; echo later > one; git commit -qam Later'],
    ['as a squash', 'git merge -q --squash FETCH_HEAD; git commit -qm Squashed'],
    ['by a merge', 'git merge -q --no-edit FETCH_HEAD'],
  ]) {
    test(`a change that the base took ${how} costs no slot`, async (t) => {
      const box = new Sandbox(t);
      const { head } = box;
      box.sh(`git fetch -q ../work topic; ${merge}`, box.origin);
      assert.deepEqual([standing(await box.run()), box.head], ['already_in_base 0/4 e0 #0', head]);
    });
  }

  test('closing an integrated pull request is retried by itself', async (t) => {
    const { box, github } = await withPullRequest(t);
    github.intercept(/closePullRequest/, FAULTS.forbidden);
    assert.equal(standing(await box.run()), 'stopped:closing_integrated_pr 0/4 e0 #0');
    await assert.rejects(box.recover(), { code: 'wrong-state' });
    github.intercept(/closePullRequest/, FAULTS.dropResponse);
    assert.equal(standing(await box.run({ pr: github.pull.url })), 'stopped:closing_integrated_pr 0/4 e0 #0');
    assert.equal(standing(await box.run()), 'already_in_base 0/4 e0 #0');
    assert.deepEqual(github.mutations, [{ name: 'close', id: 'PR_7' }]);
  });

  test('a pull request that has changed nothing yet is left open', async (t) => {
    const { box, github } = await withPullRequest(t);
    box.sh(
      'git fetch -q; git reset -q --hard origin/main; git commit -q --allow-empty -m Begin; git push -qf origin topic',
    );
    box.sh('git commit -q --allow-empty -m Nothing', box.origin);
    assert.deepEqual([(await box.run()).status, box.subjects], ['ready', ['Begin']]);
    box.sh(
      'touch tried; git add .; git commit -qm Try; git revert --no-edit HEAD; git push -qf origin topic',
    );
    assert.deepEqual([(await box.run()).status, github.mutations], ['ready', []]);
  });

  test('a pull request is closed only if its repository, branch and commit are ours', async (t) => {
    const { box, github } = await withPullRequest(t);
    const ours = { ...github.pull };
    const others = [{ headRepository: { nameWithOwner: 'fork/app' } }, { headRefName: 'main' }];
    const closures = async (pull) => {
      github.pull = { ...ours, ...pull };
      box.moveBase();
      assert.equal((await box.run({ pr: ours.url })).status, 'already_in_base');
      return github.mutations.length;
    };
    for (const pull of others) assert.equal(await closures(pull), 0);
    github.pull = { ...ours, baseRefName: 'release' };
    assert.equal((await box.run({ base: 'main' })).status, 'already_in_base');
    box.sh(ADD_FOREIGN);
    assert.equal(await closures({}), 0);
    box.sh('git push -qf origin topic');
    assert.equal(await closures({}), 1);
  });
});
