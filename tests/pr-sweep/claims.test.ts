// Whatever a reply tells a reviewer is true, and can be read.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FAULTS } from '../support/github.ts';
import { by } from '../support/github-model.ts';
import { sweepWorld } from '../support/sweep.ts';

const repliesTo = (thread) => thread.comments.slice(1).map(({ body }) => body);

/** Someone else works on the branch in a clone of their own, and force-pushes it. */
function elsewhere(world, script) {
  return world.sh(`rm -rf ../other; git clone -q -b topic ${world.bare} ../other; cd ../other
    ${script}; git push -qf origin topic; git rev-parse HEAD`);
}
const REBASE = `git checkout -q main; echo more >>b.txt; git commit -qam Base; git push -q
  git checkout -q topic; git rebase -q main`;

test('what is addressed needs a change, or has to be blocked', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  const { fix, nit } = world;
  assert.match((await world.refuses(3, 'nothing-fixed', 'finish')).error.message, new RegExp(fix.id));
  await world.commitFix();
  world.sh('git revert --no-edit HEAD');
  await world.fails(3, 'nothing-fixed', 'finish');
  world.sh(`git reset -q --hard ${world.original}`);
  await world.refuses(2, 'unknown-item', 'block', 'PRRT_0');
  await world.ok('block', fix.id);
  assert.equal((await world.ok('finish')).next, null);
  assert.deepEqual([repliesTo(fix), fix.isResolved, nit.isResolved], [[], false, true]);
});

test('an earlier fix is neither the commit under review nor one that was undone', async (t) => {
  const world = await sweepWorld(t);
  world.fix.comments[0].originalCommit = { oid: world.original };
  const undone = world.sh('echo no >b.txt; git commit -qam Try; git rev-parse HEAD');
  world.sh('git revert --no-edit HEAD; echo yes >a.txt; git commit -qam Fix; git push -q');
  await world.ok('begin');
  const naming = (commit) => [
    'record',
    '--plan',
    world.planFile(({ ledger }) => Object.assign(ledger[0], { commit })),
  ];
  for (const [commit, flaw] of [
    [world.original, /already there/],
    [world.sh('git rev-parse main'), /already there/],
    [undone, /undone/],
  ])
    assert.match((await world.refuses(2, 'bad-plan', ...naming(commit))).error.message, flaw);
  await world.ok(...naming(world.head()));
  await world.ok('finish');
  assert.deepEqual(repliesTo(world.fix), [world.head()]);
});

test('an empty commit that is pushed by hand is claimed as no fix', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  world.sh('git commit -q --allow-empty -m Nothing; git push -q');
  await world.ok('begin');
  await world.ok('finish');
  assert.deepEqual([repliesTo(world.fix), world.fix.isResolved], [[], false]);
});

for (const [what, script, claim] of [
  ['adds a commit', 'echo x >c.txt; git add .; git commit -qm More', 'ours'],
  ['rebases', REBASE, 'theirs'],
  ['squashes', 'git reset -q --soft origin/main; git commit -qm All', 'theirs'],
  ['reverts the fix', 'git revert --no-edit HEAD >/dev/null', null],
  ['drops the fix', 'git reset -q --hard HEAD~', null],
] as const) {
  test(`someone ${what} after the push, and the sweep ends with true replies`, async (t) => {
    const world = await sweepWorld(t, 'refreshed');
    const tracking = world.sh('git rev-parse origin/topic');
    const commits = { ours: world.head(), theirs: elsewhere(world, script) };
    assert.equal((await world.refuses(3, 'remote-moved', 'finish')).next, 'fm-pr-sweep begin');
    await world.ok('begin');
    if (what === 'drops the fix') world.sh('git reset -q --hard HEAD~');
    const { next } = await world.ok('finish');
    assert.deepEqual(repliesTo(world.fix), claim ? [commits[claim]] : []);
    assert.deepEqual([world.fix.isResolved, world.nit.isResolved], [claim !== null, true]);
    assert.equal(next, claim ? null : 'fm-pr-sweep begin');
    assert.deepEqual(
      [world.remoteHead(), world.sh('git rev-parse origin/topic')],
      [commits.theirs, tracking],
    );
  });
}

test('a rebase in the worktree, pushed or not, does not strand a published sweep', async (t) => {
  const world = await sweepWorld(t, 'published');
  const published = world.head();
  world.sh(REBASE);
  await world.ok('refresh');
  await world.ok('resolve', world.nit.id);
  world.sh('git push -qf');
  await world.ok('begin');
  await world.ok('finish');
  assert.notEqual(world.head(), published);
  assert.deepEqual([repliesTo(world.fix), repliesTo(world.nit).length], [[world.head()], 1]);
});

test("our own login's drafts are no feedback, and no reply goes in among them", async (t) => {
  const world = await sweepWorld(t);
  const { github } = world;
  const pending = { ...by('worker'), state: 'PENDING' };
  github.addReview('A draft.', pending);
  github.addThread('A draft.', {}, pending);
  github.addReply(world.fix, 'A draft.', pending);
  await world.advanceTo('refreshed');
  assert.doesNotMatch(world.stored()!, /A draft/);
  await world.fails(4, 'review-pending', 'finish');
  assert.deepEqual(github.mutations, []);
  github.endDraft(false);
  await world.ok('finish');
});

for (const isSubmitted of [true, false]) {
  test(`a reply caught by a draft that is ${isSubmitted ? 'submitted' : 'discarded'} is read once`, async (t) => {
    const world = await sweepWorld(t, 'refreshed');
    const { github, fix } = world;
    github.intercept(
      /mutation Reply/,
      (execute) => github.addReview('', { ...by('worker'), state: 'PENDING' }) && execute(),
    );
    await world.fails(4, 'review-pending', 'finish');
    await world.refuses(4, 'review-pending', 'begin');
    assert.equal(fix.isResolved, false);
    github.endDraft(isSubmitted);
    await world.ok('begin');
    await world.ok('finish');
    assert.deepEqual([repliesTo(fix), fix.isResolved], [[world.head()], true]);
  });
}

test('a refusal is no doubt: it is quoted, and the other threads are done', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const { github, fix, nit } = world;
  github.intercept(/mutation Reply/, FAULTS.tooQuick);
  assert.match((await world.fails(75, 'github-rate-limit', 'finish')).next, /^fm-pr-sweep finish/);
  github.intercept(/mutation Reply/, FAULTS.missingScopes);
  assert.match((await world.fails(4, 'github-forbidden', 'finish')).error.message, /lacks a scope/);
  assert.deepEqual([fix.isResolved, nit.isResolved], [false, true]);
  github.intercept(/mutation Reply/, FAULTS.unprocessable);
  const { error, next } = await world.fails(4, 'github-refused', 'finish');
  assert.match(error.message, /locked/);
  await world.ok(...next.split(' ').slice(1));
  assert.equal((await world.ok('finish')).next, null);
});
