import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FAULTS } from '../support/github.ts';
import { sweepWorld } from '../support/sweep.ts';

const made = ({ github }) => github.mutations.map(({ name }) => name).join(' ');
const repliesSent = ({ github }) =>
  github.requests.filter(({ query }) => query.includes('mutation Reply')).length;

test('each thread gets its reply and then its resolution, journaled and a second apart', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const { github, fix, nit } = world;
  const { clock } = world.system;
  let last = clock.mark();
  const seen: any[] = [];
  const note = (execute) => {
    seen.push([clock.since(last) >= 1000, world.record().attempts.resolutions.at(-1).state]);
    last = clock.mark();
    return execute();
  };
  github.intercept(/mutation/, note, { times: 4 });
  const earlier = world.guard;
  assert.equal((await world.ok('resolve', fix.id)).phase, 'resolving');
  await world.refuses(3, 'stale-guard', 'resolve', '--guard', earlier);
  await world.refuses(3, 'wrong-phase', 'finalize');
  const { phase, plan } = await world.ok('resolve');
  assert.equal(phase, 'resolved');
  assert.deepEqual(seen, Array(4).fill([true, 'attempting']));
  assert.deepEqual(github.mutations, [
    { name: 'reply', id: fix.id, body: world.head() },
    { name: 'resolve', id: fix.id },
    { name: 'reply', id: nit.id, body: 'It is fine as it is.' },
    { name: 'resolve', id: nit.id },
  ]);
  assert.equal(plan.ledger.find(({ id }) => id === nit.comments[1].id).disposition, 'non-actionable');
});

test('a reply names an earlier fix in full, and a note arrives as it was written', async (t) => {
  const world = await sweepWorld(t, 'triage');
  const note = '"$(id)" \\u001b @file {owner} é';
  const plan = world.planFile(({ ledger }) => {
    ledger[0].commit = world.original.slice(0, 8).toUpperCase();
    ledger[1].note = note;
  });
  await world.ok('record', '--plan', plan);
  await world.commitFix();
  for (const verb of ['validate', 'publish', 'refresh', 'resolve', 'finalize']) await world.ok(verb);
  assert.deepEqual(
    world.github.mutations.flatMap(({ body }) => body ?? []),
    [world.original, note],
  );
});

test('replies that would not fit are refused before any is sent', async (t) => {
  const world = await sweepWorld(t, 'published');
  const comment = world.github.comments[0].id;
  await world.ok('refresh');
  await world.ok('block', comment, '--note', 'x'.repeat(2 ** 20 - world.stored()!.length - 2000));
  assert.match((await world.refuses(3, 'replies-too-large', 'resolve')).error.message, /1 MiB/);
  await world.ok('block', comment);
  world.github.addComment('Short.');
  for (let n = 0; n < 495; n++) world.github.addThread('More.');
  await world.ok('refresh');
  assert.match((await world.refuses(3, 'replies-too-large', 'resolve')).error.message, /1000 items/);
  assert.equal(made(world), '');
});

test('a reviewer who speaks up before or just after our reply keeps the thread open', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const { github, fix } = world;
  github.addComment('Wait.');
  await world.refuses(3, 'feedback-changed', 'resolve');
  await world.ok('refresh');
  github.intercept(/mutation Reply/, (execute) => github.addReply(fix, 'Not like that.') && execute());
  await world.fails(3, 'feedback-changed', 'resolve');
  for (const verb of ['refresh', 'resolve', 'finalize']) await world.ok(verb);
  assert.deepEqual([made(world), fix.isResolved], ['reply reply resolve', false]);
});

test('a reply whose ID was saved is verified by that ID and body, and never sent again', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const { github, fix } = world;
  github.intercept(/PullRequestReviewThread\{/, FAULTS.secondaryLimit);
  const { attempts } = await world.fails(75, 'github-rate-limit', 'resolve');
  assert.equal(attempts.resolutions[0].replyId, fix.comments[1].id);
  await world.refuses(3, 'attempt-open', 'refresh');
  fix.comments[1].body = 'Edited.';
  await world.refuses(4, 'reply-unknown', 'resume', '--ticket', await world.ticket());
  fix.comments[1].body = world.head();
  await world.resume();
  await world.ok('refresh');
  await world.ok('resolve', fix.id);
  fix.isResolved = false;
  await world.ok('refresh');
  await world.ok('resolve', fix.id);
  assert.equal(repliesSent(world), 1);
});

for (const fault of ['dropRequest', 'dropResponse', 'timeoutAfterEffect']) {
  test(`a reply lost by ${fault} waits for a person to resolve the thread`, async (t) => {
    const world = await sweepWorld(t, 'refreshed');
    const { github, fix } = world;
    github.intercept(/mutation Reply/, FAULTS[fault]);
    const { error } = await world.fails(4, 'reply-unknown', 'resolve');
    assert.ok(error.message.endsWith(fix.comments[0].url));
    await world.refuses(3, 'attempt-open', 'resolve');
    await world.refuses(
      4,
      'reply-unknown',
      'resume',
      '--ticket',
      await world.ticket('--new', '--confirm-safe-repeat'),
    );
    fix.isResolved = true;
    assert.match((await world.resume()).next, /^fm-pr-sweep refresh/);
    fix.isResolved = false;
    await world.ok('refresh');
    await world.refuses(3, 'not-eligible', 'resolve', fix.id);
    assert.deepEqual([repliesSent(world), fix.isResolved], [1, false]);
  });
}

test('a reply that came with an error is known by its ID', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  world.github.intercept(/mutation Reply/, FAULTS.partialError);
  await world.fails(4, 'write-unknown', 'resolve');
  await world.resume();
  await world.ok('resolve', world.fix.id);
  assert.equal(made(world), 'reply resolve');
});

test('a write that GitHub turned away may be tried again, but not by itself', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const { github, fix } = world;
  github.intercept(/mutation Reply/, FAULTS.secondaryLimit);
  github.intercept(/mutation Resolve/, FAULTS.forbidden);
  const states = ({ attempts }) => attempts.resolutions.map(({ step, state }) => `${step} ${state}`);
  assert.deepEqual(states(await world.fails(75, 'github-rate-limit', 'resolve')), ['reply blocked']);
  assert.deepEqual(states(await world.fails(4, 'github-forbidden', 'resolve', fix.id)), [
    'reply applied',
    'resolve blocked',
  ]);
  await world.ok('resolve', fix.id);
  assert.equal(made(world), 'reply resolve');
});

test('an uncertain resolution is settled by reading the thread', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  world.github.intercept(/mutation Resolve/, FAULTS.dropRequest);
  world.github.intercept(/mutation Resolve/, FAULTS.dropResponse);
  for (const state of ['blocked', 'applied']) {
    await world.fails(4, 'write-unknown', 'resolve');
    assert.equal((await world.resume()).attempts.resolutions.at(-1).state, state);
  }
  await world.ok('resolve');
  await world.ok('finalize');
  assert.equal(made(world), 'reply resolve reply resolve');
});

test('a thread that is deleted while its reply is in doubt does not strand the sweep', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  world.github.intercept(/mutation Reply/, FAULTS.dropRequest);
  await world.fails(4, 'reply-unknown', 'resolve');
  world.github.threads.shift();
  await world.resume();
  for (const verb of ['refresh', 'resolve', 'finalize']) await world.ok(verb);
});
