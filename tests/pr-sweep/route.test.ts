import assert from 'node:assert/strict';
import { mkdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { Locks } from '../../lib/custody/locks.ts';
import { worktreeLock } from '../../lib/custody/repository.ts';
import { summarizeSweep } from '../../lib/pr-sweep/sweep.ts';
import { FAULTS } from '../support/github.ts';
import { sweepWorld } from '../support/sweep.ts';

test('a worktree has one private record, however it is addressed', async (t) => {
  const world = await sweepWorld(t, 'triage');
  assert.equal(statSync(world.path()).mode & 0o777, 0o600);
  assert.equal(statSync(dirname(world.path())).mode & 0o777, 0o700);
  symlinkSync(world.root, join(world.directory, 'link'));
  mkdirSync(join(world.root, 'deep'));
  world.becomeTask();
  const requests = world.github.requests.length;
  for (const where of [
    ['-C', '../link'],
    ['-C', 'deep'],
    ['--task', 'job'],
  ]) {
    const { phase, guard, next } = await world.ok('status', ...where);
    assert.deepEqual([phase, guard, next], ['triage', null, `fm-pr-sweep route ${where.join(' ')}`]);
  }
  assert.equal(world.github.requests.length, requests);
  world.sh('git worktree add -q ../other main');
  assert.equal((await world.ok('status', '-C', '../other')).phase, null);
});

test('writing verbs wait for the worktree lock, and readers do not', async (t) => {
  const world = await sweepWorld(t, 'triage');
  const { system } = world;
  const repository = await system.git.locate(world.root);
  await new Locks(system).with(worktreeLock(system.disk, repository, 0), async () => {
    await world.refuses(75, 'lock-busy', 'record', '--plan', world.planFile());
    await world.refuses(75, 'lock-busy', 'route');
    await world.ok('show');
    await world.ok('status');
    assert.deepEqual(summarizeSweep(system, repository), {
      phase: 'triage',
      pull_request: world.github.pull.url,
      resume: `fm-pr-sweep route -C ${world.root}`,
    });
  });
});

test('a save that would pass 1 MiB fails and keeps the old record', async (t) => {
  const world = await sweepWorld(t, 'published');
  await world.refuses(3, 'record-too-large', 'block', world.fix.id, '--note', 'x'.repeat(2 ** 20));
});

test('a record that cannot be trusted blocks every route, and is left as it is', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  const [sound, ticket] = [world.stored()!, await world.ticket()];
  const edited = (change) => JSON.stringify({ ...JSON.parse(sound), ...change });
  const cases = [
    [sound.slice(0, 200), /JSON/],
    [`${sound}${' '.repeat(2 ** 20)}`, /larger than/],
    [edited({ version: 4 }), /version, 4, is not supported/],
    [edited({ validation: undefined }), /validation/],
    [edited({ worktree: { id: 'a'.repeat(64), root: '/elsewhere' } }), /another worktree/],
    [edited({ ledger: [] }), /does not cover/],
    [edited({ phase: 'resolved' }), /does not fit/],
    [sound.replace('off by one', 'fine'), /fingerprints/],
  ] as const;
  for (const [text, reason] of cases) {
    writeFileSync(world.path(), text);
    for (const words of [
      ['route', '--new'],
      ['resume', '--ticket', ticket],
      ['start', '--ticket', ticket],
      ['status'],
      ['publish'],
      ['import', 'x'],
    ]) {
      const { error } = await world.refuses(4, 'record-damaged', ...words);
      assert.equal(error.path, world.path());
      assert.match(error.message, reason);
    }
  }
});

test('route needs exactly one open pull request from the destination', async (t) => {
  const world = await sweepWorld(t);
  const { pull } = world.github;
  world.github.rivals.push({ url: pull.url.replace('/7', '/8') });
  await world.fails(3, 'many-pull-requests', 'route');
  const { route, next } = await world.ok('route', '--pr', `${pull.url}/files`);
  assert.deepEqual(route.readiness, {
    draft: false,
    mergeable: 'MERGEABLE',
    reviewDecision: null,
    unsettled: 6,
  });
  assert.equal(next, `fm-pr-sweep start --ticket ${route.ticket}`);
  assert.equal(world.stored(), undefined);

  pull.headRepository = { nameWithOwner: 'fork/app' };
  await world.fails(3, 'wrong-pull-request', 'route', '--pr', pull.url);
  await world.fails(3, 'no-pull-request', 'route');
  await world.fails(2, 'bad-pull-request-url', 'route', '--pr', '7');
  const requests = world.github.requests.length;
  await world.fails(3, 'wrong-pull-request', 'route', '--pr', 'https://other.localhost/acme/app/pull/7');
  assert.equal(world.github.requests.length, requests);
  world.sh('git checkout -q --detach');
  await world.fails(3, 'no-destination', 'route');
});

test('the destination is where git push would go, and a token in its URL is not kept', async (t) => {
  const world = await sweepWorld(t);
  const url = 'https://me:s3cret@github.localhost/ACME/app';
  world.sh(`git branch -m mine; git remote set-url origin /nowhere; git remote set-url --push origin ${url}
    git config url.${world.bare}.insteadOf ${url}`);
  await world.fails(3, 'no-pull-request', 'route');
  world.sh('git config push.default upstream');
  await world.advanceTo('published');
  assert.equal(world.remoteHead(), world.head());
  assert.doesNotMatch(world.stored()!, /s3cret/);
});

test('a remote may name its host by an SSH alias', async (t) => {
  const world = await sweepWorld(t);
  const url = `git@work:${world.github.repository}.git`;
  world.sh(`git remote set-url origin ${url}; git config url.${world.bare}.insteadOf ${url}`);
  // ssh finds its configuration by the account, not by HOME.
  world.write('../ssh-config', `Host work\n  HostName ${world.github.host}\n`);
  const { programs } = world.system;
  const run = (program, args, options) =>
    programs.run(
      program,
      program === 'ssh' ? ['-F', `${world.directory}/ssh-config`, ...args] : args,
      options,
    );
  world.system = { ...world.system, programs: { ...programs, run } };
  await world.advanceTo('published');
  assert.equal(world.remoteHead(), world.head());
});

test('a ticket works once, for the action and the head that route saw', async (t) => {
  const world = await sweepWorld(t);
  await world.fails(2, 'bad-usage', 'start');
  await world.fails(3, 'no-invocation', 'start', '--ticket', 'guess');
  const stale = await world.ticket();
  await world.fails(3, 'bad-ticket', 'resume', '--ticket', stale);
  world.sh('git commit -q --allow-empty -m More && git push -q');
  await world.fails(3, 'bad-ticket', 'start', '--ticket', stale);
  await world.advanceTo('triage');
  const ticket = await world.ticket();
  await world.refuses(3, 'bad-ticket', 'start', '--ticket', ticket);
  await world.refuses(3, 'bad-ticket', 'resume', '--ticket', 'guess');
  await world.ok('resume', '--ticket', ticket);
  await world.refuses(3, 'bad-ticket', 'resume', '--ticket', ticket);
});

test('start needs a clean HEAD at the remote, before and after collection', async (t) => {
  const world = await sweepWorld(t);
  const refused = async (code) => world.refuses(3, code, 'start', '--ticket', await world.ticket());
  world.write('stray.txt', '');
  await refused('worktree-unclean');
  world.sh('git add . && git commit -qm Ahead');
  await refused('head-moved');
  world.sh('git reset -q --hard HEAD~');
  world.github.intercept(/Feedback/, (execute) => world.write('a.txt', 'edit') && execute(), { skip: 1 });
  await refused('worktree-unclean');
  world.sh('git checkout -q .');
  world.github.intercept(/Feedback/, (execute) => world.moveRemote('topic') && execute(), { skip: 1 });
  await refused('bad-ticket');
  world.sh('git pull -q');
  await world.advanceTo('triage');
  assert.deepEqual(world.record().original, { head: world.head(), lease: world.head() });
});

test('resume voids older guards, and gives back the plan and the frozen feedback', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  const [before, oldGuard] = [world.record(), world.guard];
  world.github.addComment('One more thing.');
  world.write('a.txt', 'half done');
  world.write('b.txt', 'not ours');
  await world.refuses(3, 'unowned-changes', 'resume', '--ticket', await world.ticket());
  world.sh('git checkout -q b.txt');

  const { plan, text } = await world.resume();
  assert.deepEqual(plan, { ledger: before.ledger, ownedPaths: ['a.txt'] });
  assert.match(text, new RegExp(`${world.fix.id} \\(thread\\) addressed`));
  const after = world.record();
  assert.notEqual(after.runId, before.runId);
  assert.deepEqual(after, { ...before, epoch: 2, runId: after.runId });
  const { guard, next } = await world.refuses(3, 'stale-guard', 'commit', '-m', 'Late', '--guard', oldGuard);
  assert.deepEqual([guard, next], [null, 'fm-pr-sweep route']);
  await world.refuses(3, 'wrong-phase', 'record', '--plan', world.planFile());
});

test('a base that moves stops nothing before publication, and changes nothing frozen', async (t) => {
  const world = await sweepWorld(t);
  const ticket = await world.ticket();
  const base = world.moveRemote('main');
  world.github.intercept(/Feedback/, (execute) => world.moveRemote('main') && execute());
  await world.ok('start', '--ticket', ticket);
  const { authority, feedback } = world.record();
  assert.equal(authority.base.oid, base);
  const steps = [
    () => world.ok('record', '--plan', world.planFile()),
    () => world.commitFix(),
    () => world.resume(),
    () => world.ok('validate'),
    () => world.ok('publish'),
  ];
  for (const step of steps) {
    world.moveRemote('main');
    await step();
  }
  assert.deepEqual([world.record().authority, world.record().feedback], [authority, feedback]);
});

test('another base, pull request, destination or remote head blocks the sweep', async (t) => {
  const world = await sweepWorld(t, 'validated');
  const { github } = world;
  const [sound, ticket] = [github.pull, await world.ticket()];
  world.sh('git push -q origin main:release');
  for (const change of [
    { baseRefName: 'release' },
    { id: 'PR_8' },
    { state: 'MERGED' },
    { baseRepository: { nameWithOwner: 'other/app' } },
  ]) {
    github.pull = { ...sound, ...change };
    await world.refuses(4, 'authority-changed', 'publish');
    assert.equal((await world.refuses(4, 'authority-changed', 'route')).error.path, world.path());
  }
  await world.refuses(4, 'authority-changed', 'resume', '--ticket', ticket);
  github.pull = sound;
  world.sh(`git remote add second ${github.remoteUrl}; git config branch.topic.pushRemote second`);
  await world.refuses(4, 'authority-changed', 'validate');
  world.sh('git config --unset branch.topic.pushRemote');
  world.moveRemote('topic');
  for (const words of [['commit', '-m', 'More'], ['validate'], ['publish']])
    await world.refuses(3, 'remote-moved', ...words);
  await world.refuses(4, 'remote-moved', 'route');
});

test('a rate limit or a failed read says to try later, and saves nothing', async (t) => {
  const world = await sweepWorld(t);
  const ticket = await world.ticket();
  world.github.intercept(/Feedback/, FAULTS.partialError);
  await world.refuses(75, 'github-failed', 'start', '--ticket', ticket);
  world.github.intercept(/./, FAULTS.primaryLimit);
  assert.match((await world.refuses(75, 'github-rate-limit', 'route')).error.message, /2030-01-01/);
});
