import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sweepWorld } from '../support/sweep.ts';

test('refresh keeps decisions for identical items, and holds back what is new or edited', async (t) => {
  const world = await sweepWorld(t);
  const { github, fix, nit } = world;
  const argued = github.addThread('Why?');
  await world.advanceTo('published');
  Object.assign(fix, { line: null, startLine: 3, isOutdated: true });
  nit.comments[0].body = 'Make this shorter.';
  const arrivals = [
    github.addReply(argued, 'I insist.'),
    github.addThread('Another.'),
    github.addComment(''),
    github.addReview('', { state: 'CHANGES_REQUESTED' }),
    github.addReview(' ', { state: 'APPROVED' }),
  ];
  world.write('a.txt', 'dirty');
  await world.refuses(3, 'worktree-unclean', 'refresh');
  world.sh('git checkout -q .');

  const { plan } = await world.ok('refresh');
  const decided = (...nodes) => nodes.map((node) => plan.ledger.find(({ id }) => id === node.id).disposition);
  assert.deepEqual(decided(fix, nit, nit.comments[0]), ['addressed', 'non-actionable', 'blocked']);
  assert.deepEqual(decided(...arrivals), ['blocked', 'blocked', 'blocked', 'blocked', 'non-actionable']);
  const { projection, feedback } = world.record();
  assert.deepEqual([projection.generation, projection.contentFingerprint], [2, feedback.contentFingerprint]);
  assert.equal(projection.items.length, plan.ledger.length);
  assert.deepEqual(
    projection.threads.map(({ isResolved }) => isResolved),
    [true, false, false, false],
  );

  await world.refuses(3, 'not-eligible', 'resolve', fix.id, argued.id);
  await world.ok('resolve');
  await world.ok('finalize');
  assert.deepEqual(
    github.mutations.map(({ id }) => id),
    [fix.id, fix.id],
  );
  assert.equal((await world.ok('route')).route.action, 'start');
});

test('a base that moves during a refresh stops it, and after one asks for another', async (t) => {
  const world = await sweepWorld(t, 'published');
  world.github.intercept(/Feedback/, (execute) => world.moveRemote('main') && execute());
  await world.refuses(75, 'base-moved', 'refresh');
  await world.ok('refresh');
  world.moveRemote('main');
  await world.resume();
  assert.match((await world.refuses(3, 'base-moved', 'resolve')).next, /^fm-pr-sweep refresh/);
  await world.ok('refresh');
  await world.ok('resolve');
  world.moveRemote('main');
  await world.refuses(3, 'base-moved', 'finalize');
  await world.ok('refresh');
  await world.ok('finalize');
});

test('finalize needs GitHub to be as projected, runs no checks and removes the record', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  await world.refuses(3, 'threads-owed', 'finalize');
  await world.ok('resolve');
  await world.refuses(2, 'bad-option', 'finalize', '--check', 'true');
  world.nit.isResolved = false;
  await world.refuses(3, 'feedback-changed', 'finalize');
  world.nit.isResolved = true;
  world.sh('git commit -q --allow-empty -m Extra');
  await world.refuses(3, 'head-moved', 'finalize');
  world.sh('git reset -q --hard HEAD~');
  const unsettled = world.record().unsettledAtStart;
  assert.equal((await world.ok('finalize')).phase, null);
  assert.equal(world.stored(), undefined);
  assert.deepEqual(JSON.parse(world.stored('invocation.json')!).completed, [
    { route: 'sweep', entryHead: world.original, unsettled },
  ]);
  assert.equal((await world.ok('route')).route.action, 'idle');
  world.github.comments[0].body = 'On second thoughts.';
  assert.equal((await world.ok('route')).route.readiness.unsettled, 1);
});

test('feedback that outgrows the limit does not keep a sweep from publishing', async (t) => {
  const world = await sweepWorld(t, 'validated');
  for (let n = 0; n < 500; n++) world.github.addThread('More.');
  await world.resume();
  await world.ok('publish');
  await world.refuses(4, 'feedback-too-large', 'refresh');
  await world.ok('abandon');
  await world.fails(4, 'feedback-too-large', 'begin');
});
