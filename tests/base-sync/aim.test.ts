import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { findDestination } from '../../lib/branch/destination.ts';
import { readGitConfig } from '../../lib/system/git.ts';
import { Sandbox, standing } from '../support/base-sync.ts';
import { FAULTS, startGitHub } from '../support/github.ts';
import { mortal } from '../support/mortal.ts';

/** On `backport`, which has one commit on a `release` that has moved since. */
function withBackport(t, track = '--no-track') {
  const box = new Sandbox(t, { push: true });
  box.elsewhere('-c release main~', 'touch version; git add .; git commit -qm Release');
  box.sh(`git fetch -q; git switch -qc backport ${track} origin/release`);
  box.commit('fix', 'fix');
  box.elsewhere('release', 'touch patch; git add .; git commit -qm Patch');
  const isOnRelease = () =>
    assert.equal(box.sh('git log --format=%s release..backport', box.origin), 'Write fix');
  return { box, isOnRelease };
}

async function withGitHub(t, box) {
  const github = await startGitHub(t, `${box.origin}/.git`, { branch: 'backport', base: 'release' });
  Object.assign(box.env, github.env);
  box.sh(`git remote set-url origin ${github.remoteUrl}; git push -q origin backport`);
  return github;
}

describe('base-recovery: the base and the destination', () => {
  test('a branch keeps its base through a run on another branch', async (t) => {
    const { box, isOnRelease } = withBackport(t);
    await box.run({ base: 'release' });
    box.sh('git switch -q topic');
    assert.equal((await box.run()).base, 'main');
    box.sh('git switch -q backport');
    assert.equal((await box.run()).base, 'release');
    isOnRelease();
  });

  test('a new branch under an old name inherits neither its base nor its deletion', async (t) => {
    const { box } = withBackport(t);
    await box.run({ base: 'release' });
    box.sh('git branch -D backport', box.origin);
    box.sh('git switch -q main; git branch -D backport; git switch -qc backport');
    box.commit('other', 'other');
    const run = await box.run();
    assert.deepEqual([run.base, run.status, box.published('backport')], ['main', 'ready', box.head]);
  });

  test('the upstream that a branch was made from is its base', async (t) => {
    const { box, isOnRelease } = withBackport(t, '--track');
    assert.equal((await box.run()).base, 'release');
    isOnRelease();
  });

  test("a branch on another branch's commits is not taken to be on the default one", async (t) => {
    const { box } = withBackport(t);
    await assert.rejects(box.run(), { code: 'unclear-base', message: /from origin\/release/ });
    box.sh('git switch -q topic; git push -q origin topic:stacked');
    assert.equal((await box.run()).status, 'ready');
    box.sh('git rebase -q --onto origin/release origin/main');
    await assert.rejects(box.run(), { code: 'unclear-base' });
  });

  test('a branch that is given another base takes only its own commits there', async (t) => {
    const { box } = withBackport(t);
    await box.run({ base: 'release' });
    await box.run({ base: 'main' });
    assert.deepEqual([box.subjects, box.published('backport')], [['Write fix'], box.head]);
  });

  test("a pull request's base is followed, and nothing is pushed while it differs", async (t) => {
    const { box, isOnRelease } = withBackport(t);
    const github = await withGitHub(t, box);
    const [pr, { head }] = [github.pull.url, box];
    await assert.rejects(box.run({ pr, base: 'main' }), { code: 'other-base' });
    github.intercept(/PullRequest/, FAULTS.forbidden);
    await assert.rejects(box.run({ pr }), { code: 'github-forbidden' });
    const retargeting = mortal(box.system(), (step) => {
      if (step.startsWith('sh ')) github.pull.baseRefName = 'main';
    });
    assert.equal(standing(await box.run({ pr }, retargeting)), 'stopped:publication 1/4 e0 #1');
    await assert.rejects(box.run(), { code: 'other-base' });
    assert.equal(box.published('backport'), head);
    github.pull.baseRefName = 'release';
    assert.equal((await box.run()).status, 'ready');
    isOnRelease();
  });

  for (const setting of ['branch.topic.pushRemote fork', 'remote.origin.pushurl "$BOX/fork"']) {
    test(`with ${setting}, the fork is pushed to and watched`, async (t) => {
      const box = new Sandbox(t, { push: true });
      const fork = `${box.directory}/fork`;
      box.sh(`git clone -q ../origin ../fork; git remote add fork ../fork; git config ${setting}`);
      await box.run();
      assert.deepEqual([box.published('topic', fork), box.published()], [box.head, '']);
      box.sh('git switch -q topic; touch theirs; git add .; git commit -qm Theirs; git switch -q main', fork);
      assert.equal(standing(await box.run()), 'stopped:divergence 0/4 e0 #0');
    });
  }

  test('a branch is never pushed over its base', async (t) => {
    const box = new Sandbox(t, { push: true });
    box.sh('git branch -qu origin/main; git config push.default upstream');
    await assert.rejects(box.run(), { code: 'no-destination' });
    box.set({ push: false });
    assert.equal((await box.run()).status, 'ready');
  });

  test('the destination is the one that `git push` chooses', async (t) => {
    const box = new Sandbox(t);
    box.sh('git remote add fork ../origin; git config push.default current; cp .git/config ../config');
    for (const settings of [
      [],
      ['remote.pushDefault fork'],
      ['remote.pushDefault fork', 'branch.topic.pushRemote origin'],
      ['branch.topic.remote fork', 'branch.topic.merge refs/heads/theirs'],
      ['branch.topic.remote fork', 'branch.topic.merge refs/heads/theirs', 'push.default upstream'],
      [`remote.origin.push 'refs/heads/*:refs/heads/mine/*'`],
      ['remote.origin.push +HEAD:refs/heads/review'],
    ]) {
      const set = settings.map((setting) => `git config ${setting};`).join(' ');
      const chosen = box.sh(`cp ../config .git; ${set} git push -n --porcelain`);
      const config = await readGitConfig(box.system().git, box.repository);
      const { remote, branch } = findDestination(config, 'topic');
      const url = box.sh(`git remote get-url ${remote}`);
      assert.match(chosen, new RegExp(`^To ${url}\\n[^]*:refs/heads/${branch}\\t`), settings.join());
    }
    for (const [key, values] of [
      ['remote.origin.push', ['HEAD:refs/for/main']],
      ['remote.origin.pushurl', ['one', 'other']],
    ])
      assert.ok(findDestination(new Map([[key, values]]), 'topic').obstacle);
  });
});
