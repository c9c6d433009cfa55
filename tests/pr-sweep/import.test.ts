import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { sweepWorld } from '../support/sweep.ts';

const SAVED = [{ command: 'sh', args: ['../check.sh', 'two words'] }];
const runs = (world) => world.sh('touch ../log; cat ../log');

/** Takes the sweep away from us, and writes it as pi-pr would have. */
function handToPiPr(world, version, change = (_record) => {}) {
  const { pendingScope: _scope, validation: _validation, ...record } = world.record();
  Object.assign(
    record,
    { version, workflow: 'pi-pr-comment-sweep' },
    version === 2 && { approved: true, approvalGeneration: 1 },
  );
  delete record.attempts.commit;
  change(record);
  rmSync(dirname(world.path()), { recursive: true });
  world.write('../check.sh', 'echo "$1" >>../log; test ! -e ../broken');
  return world.write('../pi-pr.json', JSON.stringify(record, null, 2));
}

async function resumeFromPiPr(world, version, change?) {
  await world.ok('import', handToPiPr(world, version, change));
  return world.resume();
}

test('import copies a valid record of this worktree, once, and leaves the source alone', async (t) => {
  const world = await sweepWorld(t, 'resolved');
  const file = handToPiPr(world, 2);
  const text = readFileSync(file, 'utf8');
  await world.refuses(2, 'bad-import', 'import', '../absent.json');
  await world.refuses(
    2,
    'bad-import',
    'import',
    world.write('../x.json', text.replace(world.root, '/elsewhere')),
  );
  await world.refuses(
    2,
    'bad-import',
    'import',
    world.write('../x.json', text.replace('"version": 2', '"version": 3')),
  );
  assert.equal((await world.ok('import', file)).guard, null);
  await world.refuses(3, 'sweep-open', 'import', file);
  await world.resume();
  await world.ok('finalize');
  await world.refuses(
    3,
    'already-imported',
    'import',
    world.write('../x.json', text.replaceAll('\n', '\r\n')),
  );
  assert.equal(readFileSync(file, 'utf8'), text);
});

test('an import that is killed half-way still happens once', async (t) => {
  const world = await sweepWorld(t, 'resolved');
  const file = handToPiPr(world, 2);
  const { disk } = world.system;
  for (let writesLeft of [1, 2]) {
    const replace = (...call) => (writesLeft-- > 0 ? disk.replace(...call) : assert.fail('killed'));
    world.system = { ...world.system, disk: { ...disk, replace } };
    await world.fails(1, 'fault', 'import', file);
  }
  world.system = { ...world.system, disk };
  await world.resume();
  await world.ok('finalize');
  await world.refuses(3, 'already-imported', 'import', file);
});

for (const version of [1, 2]) {
  test(`an unpublished version ${version} is upgraded, and has to be validated`, async (t) => {
    const world = await sweepWorld(t, 'validated');
    const push = { state: 'unknown', head: world.head() };
    await resumeFromPiPr(world, version, (record) => Object.assign(record.attempts, { push }));
    assert.deepEqual([world.record().version, world.record().validation], [3, null]);
    await world.refuses(3, 'not-validated', 'publish');
    await world.ok('validate');
    await world.ok('publish');
  });
}

test('an older record whose push had arrived keeps its version, and owes its checks', async (t) => {
  const world = await sweepWorld(t, 'committed');
  world.sh('git push -q');
  const push = { state: 'attempting', head: world.head() };
  assert.equal(
    (await resumeFromPiPr(world, 2, (record) => Object.assign(record.attempts, { push }))).phase,
    'published',
  );
  await world.ok('refresh');
  assert.match((await world.ok('resolve')).next, /--check <command>$/);
  assert.equal(world.record().version, 2);
  await world.ok('finalize', '--check', 'sh ../check.sh given');
  assert.equal(runs(world), 'given');
});

test('a published version 1 gets its projection rebuilt, and still owes its replies', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const { fix, nit } = world;
  fix.isResolved = true;
  const { attempts } = await resumeFromPiPr(world, 1, (record) => {
    const beforeFingerprint = record.feedback.fingerprint;
    record.phase = 'resolving';
    record.projection.threads[1].isResolved = false;
    record.attempts.resolutions = [
      { generation: 2, threadId: fix.id, state: 'unknown', beforeFingerprint, afterFingerprint: null },
    ];
    record.attempts.finalize = { state: 'applied', checks: SAVED };
  });
  assert.deepEqual([attempts.resolutions[0].step, attempts.resolutions[0].state], ['resolve', 'applied']);
  assert.equal(world.record().projection.threads[1].isResolved, true);
  assert.deepEqual((await world.ok('refresh')).attempts, attempts);
  await world.ok('resolve');
  await world.ok('finalize');
  assert.deepEqual([world.github.mutations.map(({ id }) => id), runs(world)], [[nit.id, nit.id], '']);
});

test('checks that failed for pi-pr are tried again exactly, once for each invocation', async (t) => {
  const world = await sweepWorld(t, 'resolved');
  await resumeFromPiPr(world, 2, (record) =>
    Object.assign(record.attempts.finalize, { state: 'blocked', checks: SAVED }),
  );
  await world.refuses(3, 'checks-saved', 'finalize', '--check', 'true');
  world.write('../broken', '');
  await world.fails(4, 'check-failed', 'finalize');
  world.sh('rm ../broken');
  await world.refuses(4, 'check-failed', 'finalize');
  await world.ok('route', '--new');
  await world.ok('finalize', '--check', "sh ../check.sh 'two words'");
  assert.equal(runs(world), 'two words\ntwo words');
});

test('checks that were cut short for pi-pr wait for a confirmed repeat', async (t) => {
  const world = await sweepWorld(t, 'resolved');
  await resumeFromPiPr(world, 2, (record) =>
    Object.assign(record.attempts.finalize, { state: 'unknown', checks: SAVED }),
  );
  await world.refuses(4, 'check-unknown', 'finalize');
  await world.ok('route', '--new', '--confirm-safe-repeat');
  await world.ok('finalize');
  assert.equal(runs(world), 'two words');
});

test('a published record with no ledger is shown and planned from its frozen feedback', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  await resumeFromPiPr(world, 2, (record) =>
    Object.assign(record, { phase: 'refresh-pending', ledger: null, projection: null }),
  );
  assert.equal((await world.ok('refresh')).phase, 'refresh-pending');
  world.github.addComment('Later.');
  assert.equal((await world.ok('show')).items.length, 6);
  await world.refuses(2, 'bad-plan', 'record', '--plan', world.planFile());
  const { phase, plan } = await world.ok(
    'record',
    '--plan',
    world.planFile((plan) => delete plan.ownedPaths),
  );
  assert.deepEqual([phase, plan.ownedPaths], ['refreshed', ['a.txt']]);
  assert.deepEqual(
    world.record().projection.threads.map(({ isResolved }) => isResolved),
    [true, true],
  );
});

test('a record that pi-pr took for resolved goes back to the threads that it still owes', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const { phase, next } = await resumeFromPiPr(world, 2, (record) =>
    Object.assign(record, { phase: 'resolved' }),
  );
  assert.deepEqual([phase, next], ['resolving', `fm-pr-sweep resolve --guard ${world.guard}`]);
});
