// From one sweep to the next: what is asked again, what is not, and the ways out.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { freeze } from '../../lib/pr-sweep/record.ts';
import { FAULTS } from '../support/github.ts';
import { by } from '../support/github-model.ts';
import { sweepWorld } from '../support/sweep.ts';

/** A whole sweep with no commit, and with only the entries that it asks for. Gives their IDs. */
async function decline(world, disposition = 'non-actionable', ...options) {
  const { undecided } = await world.ok('begin', ...options);
  const ledger = undecided.map((id) => ({ id, disposition, note: 'It is fine.' }));
  await world.ok('record', '--plan', world.write('../plan.json', JSON.stringify({ ledger, ownedPaths: [] })));
  await world.ok('finish');
  return undecided;
}
const action = async (world) => (await world.ok('route')).route.action;

test('a plan needs an entry only for what is unsettled and has words', async (t) => {
  const world = (await sweepWorld(t)).withoutGh();
  const { github, fix, nit } = world;
  github.addReview('', { state: 'CHANGES_REQUESTED' });
  github.addReview('', { state: 'APPROVED' });
  github.addThread('Long dealt with.', { isResolved: true });
  const spam = github.addComment('Buy now.', { isMinimized: true });
  github.addThread('Buy now.', {}, { isMinimized: true });
  assert.deepEqual(await decline(world), [github.comments[0].id, github.reviews[0].id, fix.id, nit.id]);
  assert.equal(github.mutations.length, 4);
  assert.equal(await action(world), 'idle');

  // New feedback is progress, though the head has not moved.
  const late = github.addReply(fix, 'It is still wrong.');
  spam.isMinimized = false;
  assert.deepEqual(await decline(world), [spam.id, late.id]);
  assert.equal(await action(world), 'idle');
});

test('the same feedback again is no progress, nor is a bot that answers every reply', async (t) => {
  const world = (await sweepWorld(t)).withoutGh();
  await decline(world);
  world.fix.isResolved = false;
  assert.deepEqual(await decline(world), [world.fix.id]);
  world.fix.isResolved = false;
  assert.match((await world.fails(4, 'no-progress', 'begin')).next, /begin --new$/);
  for (let round = 0; round < 3; round++) {
    world.github.addComment(`Noted ${round}.`);
    await decline(world);
  }
  world.github.addComment('Noted.');
  await world.fails(4, 'no-progress', 'route');
  await decline(world, 'non-actionable', '--new');
});

test('what is blocked stays idle until it changes, or a person takes it up', async (t) => {
  const world = (await sweepWorld(t)).withoutGh();
  const { github, fix } = world;
  await decline(world, 'blocked');
  assert.match((await world.ok('route')).message, /^idle: .*waits for a person/);
  const comment = github.addComment('Something else.');
  assert.deepEqual(await decline(world), [comment.id]);
  assert.deepEqual([await action(world), github.mutations], ['idle', []]);
  github.addReply(fix, 'Leave it.');
  assert.deepEqual(await decline(world), [fix.id]);
  assert.deepEqual([fix.isResolved, await action(world)], [true, 'idle']);
  assert.equal((await decline(world, 'non-actionable', '--new')).length, 3);
});

test('an item shows its author, link and hunk, and whether it was hidden', async (t) => {
  const world = await sweepWorld(t);
  const hidden = { ...by('stranger', 'NONE'), isMinimized: true, minimizedReason: 'spam' };
  const spam = world.github.addReply(world.fix, 'Buy now.', hidden);
  const { text } = await world.ok('begin');
  assert.ok(
    text.includes(`by stranger (no part in the project), hidden as spam: ${spam.url}\n    | Buy now.`),
  );
  assert.match(text, /by reviewer \(collaborator\), changes requested: https:/);
  assert.match(text, /on a.txt:1, open\n {2}\| @@ -1 \+1,2 @@\n {2}\| {2}one\n {2}\| \+two\n/);
});

test('feedback of over 1 MiB is cut short, and is still known by its whole text', async (t) => {
  const world = (await sweepWorld(t)).withoutGh();
  const long = Array.from({ length: 30 }, () => world.github.addComment('é'.repeat(60_000)));
  world.fix.comments[0].body = 'x'.repeat(60_000);
  assert.match((await world.ok('begin')).text, /too long to keep/);
  await decline(world);
  assert.deepEqual([world.fix.isResolved, await action(world)], [true, 'idle']);
  long[0].body += '!';
  assert.deepEqual(await decline(world), [long[0].id]);
});

test('a person can abandon a sweep that cannot go on, and a worker cannot', async (t) => {
  const world = (await sweepWorld(t, 'committed')).withoutGh();
  await world.refuses(3, 'wrong-phase', 'resolve');
  world.github.pull.state = 'MERGED';
  assert.equal((await world.refuses(4, 'authority-changed', 'begin')).next, 'fm-pr-sweep abandon');
  world.github.pull.state = 'OPEN';
  world.moveRemote('topic');
  assert.equal((await world.refuses(4, 'remote-moved', 'route')).next, 'fm-pr-sweep abandon');
  const { system } = world;
  world.system = { ...system, env: { ...system.env, FM_TASK_ID: 'job' } };
  await world.refuses(4, 'caller-is-worker', 'abandon');
  world.system = system;

  const [record, head] = [world.stored(), world.head()];
  await world.ok('abandon');
  const shelf = readdirSync(dirname(world.path())).find((name) => name.startsWith('abandoned-'));
  assert.deepEqual(
    [world.stored(), world.stored(`${shelf}/state.json`), world.head()],
    [undefined, record, head],
  );
  await world.fails(3, 'no-sweep', 'abandon');
  world.sh('git pull -q --rebase; git push -q');
  await world.ok('begin');
  for (const name of ['state.json', 'invocation.json']) {
    writeFileSync(world.path(name), '{');
    assert.equal((await world.fails(4, 'record-damaged', 'begin')).next, 'fm-pr-sweep abandon');
    await world.ok('abandon');
    await world.ok('begin');
  }
});

test('after an abandoned sweep, a thread that may have our reply gets no other', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  world.github.intercept(/mutation Reply/, FAULTS.dropResponse);
  await world.fails(4, 'reply-unknown', 'finish');
  await world.ok('abandon');
  assert.ok(!(await decline(world.withoutGh())).includes(world.fix.id));
  assert.deepEqual([world.fix.comments.length, world.nit.isResolved], [2, true]);
});

test('a record and a memory from before items had their provenance still serve', async (t) => {
  const world = (await sweepWorld(t, 'refreshed')).withoutGh();
  const added =
    /^(authorAssociation|authorCanPushToRepository|viewerDidAuthor|isMinimized|minimizedReason|diffHunk|unsettledAtStart)$/;
  const old = JSON.parse(world.stored()!, (key, value) => (added.test(key) ? undefined : value));
  writeFileSync(world.path(), JSON.stringify({ ...old, feedback: freeze(old.feedback.snapshot, 2) }));
  await world.resume();
  for (const verb of ['resolve', 'finalize']) await world.ok(verb);
  assert.deepEqual([world.fix.comments[1].body, await action(world)], [world.head(), 'idle']);
});

test('a remote may be an insteadOf shorthand', async (t) => {
  const world = await sweepWorld(t);
  const serve = world.write(
    '../ssh',
    `#!/bin/sh\nfor last; do :; done\nexec \${last%% *} ${world.bare}\n`,
    0o755,
  );
  world.sh(`git config core.sshCommand ${serve}; git config ssh.variant simple
    git config url.git@${world.github.host}:.insteadOf gh:; git config url.git@${world.github.host}:acme/.insteadOf gh:ours-`);
  for (const url of ['gh:acme/app', 'gh:ours-app']) {
    world.sh(`git remote set-url origin ${url}`);
    assert.equal(await action(world), 'start');
  }
});

test('a repository may be renamed before a sweep or during one', async (t) => {
  const world = await sweepWorld(t);
  const { github } = world;
  const rename = (nameWithOwner) => {
    github.formerNames.push(github.pull.baseRepository.nameWithOwner);
    const url = `https://${github.host}/${nameWithOwner}/pull/7`;
    Object.assign(github.pull, { url, baseRepository: { nameWithOwner }, headRepository: { nameWithOwner } });
  };
  rename('acme/second');
  await world.advanceTo('committed');
  rename('other/third');
  await world.ok('finish');
  assert.equal(world.fix.isResolved, true);
});

test("a followed task's agent is shown only what people with write access wrote", async (t) => {
  const world = await sweepWorld(t);
  const { github } = world;
  world.becomeTask('job', 'follow=on\n');
  github.permissions = { ...github.permissions, reader: 'READ', maintainer: 'MAINTAIN' };
  github.addComment('Secret one.', by('stranger', 'NONE'));
  github.addComment('Secret two.', by('reader', 'MEMBER'));
  github.addReview('', { ...by('stranger', 'NONE'), state: 'CHANGES_REQUESTED' });
  github.addReply(world.fix, 'Secret three.', by('stranger', 'NONE'));
  const theirs = github.addThread('Secret four.', {}, by('stranger', 'CONTRIBUTOR'));
  const trusted = github.addComment('Please add a test.', by('maintainer', 'MEMBER'));
  const undecided = await decline(world);
  assert.deepEqual(undecided, [
    github.comments[0].id,
    trusted.id,
    github.reviews[0].id,
    world.fix.id,
    world.nit.id,
  ]);
  assert.deepEqual([theirs.isResolved, await action(world)], [false, 'idle']);

  github.permissions = null;
  github.addComment('Secret five.', by('maintainer', 'MEMBER'));
  assert.equal(await action(world), 'idle');
  world.fix.isResolved = false;
  assert.match((await world.ok('begin')).text, /no write access/);
  assert.doesNotMatch(world.stored()!, /Secret/);
});
