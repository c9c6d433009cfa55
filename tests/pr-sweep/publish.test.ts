import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sweepWorld } from '../support/sweep.ts';

const LOST = { end: 'timed-out', exitCode: undefined, stdout: '', stderr: '' };

test('publish needs a clean, validated descendant', async (t) => {
  const world = await sweepWorld(t, 'validated');
  world.write('a.txt', 'more\n');
  await world.refuses(3, 'worktree-unclean', 'publish');
  world.sh('git commit -qam More');
  await world.refuses(3, 'not-validated', 'publish');
  world.sh('git reset -q --hard main');
  await world.refuses(3, 'history-diverged', 'publish');
  assert.equal(world.remoteHead(), world.original);
});

test('at the original head, publish needs no validation, pushes nothing and costs nothing', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  await world.ok('block', world.fix.id);
  world.interceptGit('push', () => assert.fail('pushed'));
  const { phase, publicationHead, budgets } = await world.ok('publish');
  assert.deepEqual([phase, publicationHead, budgets.publications.used], ['published', world.original, 0]);
});

test('the push is journaled first, and sends one commit with no tags', async (t) => {
  const world = await sweepWorld(t, 'validated');
  world.sh('git tag -am Tag v1; git config push.followTags true');
  world.hook('pre-push', `cp ${world.path()} ../seen.json`);
  const { budgets } = await world.ok('publish');
  assert.deepEqual(JSON.parse(world.sh('cat ../seen.json')).attempts.push, {
    state: 'attempting',
    head: world.head(),
  });
  assert.deepEqual([world.remoteHead(), world.sh('git ls-remote --tags origin')], [world.head(), '']);
  assert.equal(budgets.publications.used, 1);
  assert.equal((await world.resume()).budgets.publications.used, 1);
});

test("the lease keeps a push from overwriting someone's last-moment commit", async (t) => {
  const world = await sweepWorld(t, 'validated');
  let theirs;
  world.interceptGit('push', (run) => {
    theirs = world.moveRemote('topic');
    return run();
  });
  await world.fails(4, 'push-unknown', 'publish');
  assert.equal(world.remoteHead(), theirs);
  await world.refuses(4, 'remote-moved', 'route', '--new', '--confirm-safe-repeat');
});

test('a rejected push costs nothing and may be tried again', async (t) => {
  const world = await sweepWorld(t, 'validated');
  world.hook('pre-push', 'exit 1');
  assert.equal((await world.fails(3, 'push-failed', 'publish')).budgets.publications.used, 0);
  world.hook('pre-push', 'true');
  await world.ok('publish');
});

test('an uncertain push is settled by the remote ref, whatever the base does', async (t) => {
  const world = await sweepWorld(t, 'validated');
  world.interceptGit('push', async () => LOST);
  await world.fails(4, 'push-unknown', 'publish');
  world.moveRemote('main');
  await world.refuses(3, 'attempt-open', 'publish');
  assert.equal((await world.resume()).phase, 'recorded');

  world.interceptGit('push', async (run) => {
    await run();
    world.interceptGit('ls-remote', async () => LOST);
    return LOST;
  });
  await world.fails(4, 'push-unknown', 'publish');
  world.interceptGit('push', () => assert.fail('pushed again'));
  const { phase, attempts, budgets } = await world.resume();
  assert.deepEqual([phase, attempts.push.state, budgets.publications.used], ['published', 'applied', 1]);
});

test('a pull request that lags behind its branch says to try later', async (t) => {
  const world = await sweepWorld(t, 'validated');
  world.github.pull.headRefOid = world.original;
  const { phase, next } = await world.fails(75, 'head-lags', 'publish');
  assert.deepEqual([phase, next], ['published', `fm-pr-sweep refresh --guard ${world.guard}`]);
  await world.refuses(75, 'head-lags', 'refresh');
  await world.refuses(75, 'head-lags', 'route');
  delete world.github.pull.headRefOid;
  await world.ok('refresh');
});

test('a push by hand is taken as the publication', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  const { ledger } = world.record();
  world.sh('echo fixed >a.txt; git commit -qam Fix; git push -q');
  const base = world.moveRemote('main');
  const ticket = await world.ticket();
  world.write('a.txt', 'late edit');
  await world.refuses(4, 'remote-moved', 'resume', '--ticket', ticket);
  world.sh('git checkout -q .');
  world.interceptGit('push', () => assert.fail('pushed'));
  const { phase, publicationHead, plan, budgets } = await world.resume();
  assert.deepEqual([phase, publicationHead, plan.ledger], ['published', world.head(), ledger]);
  assert.equal(budgets.publications.used, 1);
  await world.refuses(3, 'wrong-phase', 'resolve');
  await world.ok('refresh');
  assert.equal(world.record().authority.base.oid, base);
});

test('a push by hand that is unowned, divergent or beside an open attempt blocks', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  const blocks = async (script, reason) => {
    world.sh(script);
    assert.match((await world.refuses(4, 'remote-moved', 'route')).error.message, reason);
    world.sh(`git reset -q --hard ${world.original}; git push -qf`);
  };
  await blocks('echo x >b.txt; git commit -qam Fix; git push -q', /b.txt, which the plan does not own/);
  await blocks('git commit -q --amend -m Reworded; git push -qf', /does not descend/);
  await blocks(
    'echo x >a.txt; git commit -qam Fix; git push -q; git commit -q --allow-empty -m More',
    /HEAD is not/,
  );
  world.interceptGit('commit', async () => LOST);
  world.write('a.txt', 'fixed\n');
  await world.fails(3, 'commit-failed', 'commit', '-m', 'Fix');
  await blocks('git commit -qm Fix; git push -q', /commit is not settled/);
});

test('limits outlive a sweep, and at the limit everything but a push still works', async (t) => {
  const world = await sweepWorld(t);
  world.sh('git config fm-pr-sweep.maxPublicationCycles 1');
  world.github.threads.pop();
  await world.advanceTo('resolved');
  await world.ok('finalize');

  world.fix.isResolved = false;
  await world.ok('start', '--ticket', await world.ticket());
  await world.ok('record', '--plan', world.planFile());
  await world.commitFix('fixed again\n');
  await world.ok('validate');
  await world.refuses(4, 'publications-spent', 'publish');
  assert.notEqual(world.remoteHead(), world.head());
  world.sh('git push -q');
  await world.resume();
  for (const verb of ['refresh', 'resolve', 'finalize']) await world.ok(verb);
  const { route, budgets, next } = await world.ok('route');
  assert.deepEqual([route.action, route.readiness.unsettled, next], ['idle', 0, null]);
  assert.deepEqual(budgets.publications, { used: 2, limit: 1 });
});
