import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { sweepWorld } from '../support/sweep.ts';

test('a faulty plan is answered with the item and field at fault', async (t) => {
  const world = await sweepWorld(t, 'triage');
  const { fix, nit } = world;
  world.write('src/.keep', '');
  world.sh('rm src/.keep');
  const first = (fields) => (plan) => Object.assign(plan.ledger[0], fields);
  const owning = (path) => (plan) => plan.ownedPaths.push(path);
  const unreachable = world.moveRemote('main');
  world.sh('git fetch -q');
  const cases = [
    [first({ disposition: 'fixed' }), `item ${fix.id}: /ledger/0/disposition .*addressed, non-actionable`],
    [first({ notes: '' }), `item ${fix.id}: /ledger/0 .*notes`],
    [first({ kind: 'review' }), `item ${fix.id}: /ledger/0/kind must be thread`],
    [first({ id: 'PRRT_0' }), 'item PRRT_0: /ledger/0/id is not in the frozen feedback'],
    [first({ id: nit.id }), `item ${nit.id}: /ledger/1/id is in the ledger twice`],
    [first({ note: 'é'.repeat(1025) }), '/ledger/0/note must be at most 2048 bytes'],
    [first({ note: 'a\u001b[2J' }), '/ledger/0/note must be one line'],
    [first({ disposition: 'non-actionable', note: ' ' }), '/ledger/0/note is needed'],
    [first({ commit: 'abcdef0' }), '/ledger/0/commit is not a commit that HEAD contains'],
    [first({ commit: unreachable }), '/ledger/0/commit is not a commit that HEAD contains'],
    [(plan) => plan.ledger.shift(), `no entry for ${fix.id} \\(thread\\)`],
    [(plan) => delete plan.ownedPaths, '/ownedPaths is needed'],
    ...['/etc/passwd', '../x', './a.txt', 'src/', '.git/config', ''].map((path) => [
      owning(path),
      '/ownedPaths/1 .* from the top',
    ]),
    [owning('src'), 'is a directory'],
    [owning('*.txt'), 'is a pattern'],
    [owning('b.txt '), 'stray space'],
  ];
  for (const [change, message] of cases) {
    const { error } = await world.refuses(2, 'bad-plan', 'record', '--plan', world.planFile(change));
    assert.match(error.message, new RegExp(message));
  }
  await world.refuses(2, 'bad-plan', 'record', '--plan', world.write('../plan.json', '{'));
  await world.refuses(2, 'unreadable-input', 'record', '--plan', '../absent.json');
});

test('the first plan needs the clean original HEAD, and may be saved with a BOM and CRLF', async (t) => {
  const world = await sweepWorld(t, 'triage');
  const path = world.planFile();
  world.write('../plan.json', `\ufeff${readFileSync(path, 'utf8').replaceAll(',', ',\r\n')}`);
  world.write('a.txt', 'early');
  await world.refuses(3, 'worktree-unclean', 'record', '--plan', path);
  world.sh('git commit -qam Early');
  await world.refuses(3, 'head-moved', 'record', '--plan', path);
  world.sh('git reset -q --hard HEAD~');
  assert.equal((await world.ok('record', '--plan', path)).phase, 'recorded');
});

test('each verb is refused outside its phases', async (t) => {
  const world = await sweepWorld(t, 'triage');
  const early = [['adopt', '--head', world.original], ['commit', '-m', 'Fix'], ['validate'], ['publish']];
  for (const words of [...early, ['refresh'], ['resolve'], ['finalize']])
    await world.refuses(3, 'wrong-phase', ...words);
  await world.advanceTo('published');
  for (const words of [...early, ['resolve'], ['finalize']]) await world.refuses(3, 'wrong-phase', ...words);
});

async function withOutsideCommits(t) {
  const world = await sweepWorld(t, 'validated');
  world.sh(`git mv b.txt 'new name.txt' && git commit -qm 'Rename b'`);
  return world;
}

test('commits outside the plan are shown on resume, and hold everything up', async (t) => {
  const world = await withOutsideCommits(t);
  await world.refuses(3, 'unowned-commits', 'publish');
  await world.refuses(3, 'no-pending-scope', 'adopt', '--head', world.head(), '--path', 'b.txt');
  const { pendingScope, text, next } = await world.resume();
  assert.deepEqual(pendingScope, { head: world.head(), exactOutsidePaths: ['b.txt', 'new name.txt'] });
  assert.match(text, /[0-9a-f]{40} Fix it\n {2}[0-9a-f]{40} Rename b\n/);
  assert.match(
    text,
    new RegExp(`git diff --no-renames ${world.original} ${world.head()}\n.*intent.*\n.*publish nothing`),
  );
  assert.ok(next.endsWith(`--head ${world.head()} --path b.txt --path 'new name.txt'`));
  for (const words of [['commit', '-m', 'More'], ['validate'], ['publish']])
    await world.refuses(3, 'scope-pending', ...words);
  world.sh('git revert --no-edit HEAD');
  assert.equal((await world.resume()).pendingScope, null);
});

test('adoption is all or nothing, and changes only the scope', async (t) => {
  const world = await withOutsideCommits(t);
  await world.resume();
  const before = world.record();
  const all = ['adopt', '--head', world.head(), '--path', 'new name.txt', 'b.txt'];
  await world.refuses(3, 'scope-mismatch', ...all.slice(0, -1));
  await world.refuses(3, 'scope-mismatch', ...all, 'c.txt');
  await world.refuses(3, 'scope-mismatch', ...all, '--head', world.original);
  world.write('c.txt', '');
  await world.refuses(3, 'worktree-unclean', ...all);
  world.sh('git add . && git commit -qm More');
  await world.refuses(3, 'scope-changed', ...all);
  world.sh('git reset -q --hard HEAD~');
  world.moveRemote('topic');
  await world.refuses(3, 'remote-moved', ...all);
  world.sh(`git -C ${world.bare} update-ref refs/heads/topic ${world.original}`);
  world.moveRemote('main');

  await world.ok(...all);
  const ownedPaths = ['a.txt', 'b.txt', 'new name.txt'];
  assert.deepEqual(world.record(), { ...before, ownedPaths, pendingScope: null, validation: null });
  await world.ok('validate');
  await world.ok('publish');
});

test('adoption is offered only while it is possible', async (t) => {
  const world = await sweepWorld(t);
  for (const [stage, isOffered] of [
    ['recorded', true],
    ['published', false],
  ]) {
    await world.advanceTo(stage);
    world.write('b.txt', 'edited');
    const { error } = await world.refuses(3, 'unowned-changes', 'resume', '--ticket', await world.ticket());
    assert.equal(error.message.includes('adopt'), isOffered);
    world.sh('git checkout -q .');
  }
});
