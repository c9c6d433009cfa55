import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sweepWorld } from '../support/sweep.ts';

test('commit takes exactly the owned changes, with hooks, and clears the validation', async (t) => {
  const world = await sweepWorld(t, 'triage');
  const ownedPaths = ['a.txt', 'b.txt', 'app/[id].ts', ':(top) é\n.txt'];
  await world.ok(
    'record',
    '--plan',
    world.planFile((plan) => Object.assign(plan, { ownedPaths })),
  );
  await world.refuses(3, 'nothing-to-commit', 'commit', '-m', 'Fix');
  await world.refuses(2, 'bad-usage', 'commit', '-m', ' ');
  await world.ok('validate');
  world.sh('rm a.txt; git rm -q b.txt');
  for (const path of [...ownedPaths.slice(2), 'app/i.ts']) world.write(path, 'new\n');
  await world.refuses(3, 'unowned-changes', 'commit', '-m', 'Fix');
  world.sh('rm app/i.ts');
  world.hook('pre-commit', `cp ${world.path()} ../seen.json`);

  const { validation, attempts } = await world.ok('commit', '-m', '$(Fix) it', '-m', 'Because.');
  assert.equal(world.sh('git status --porcelain; git log -1 --format=%B'), '$(Fix) it\n\nBecause.');
  const intent = { beforeHead: world.original, tree: world.sh('git rev-parse HEAD:') };
  assert.deepEqual(JSON.parse(world.sh('cat ../seen.json')).attempts.commit, {
    state: 'attempting',
    ...intent,
    head: null,
  });
  assert.deepEqual(
    [validation, attempts.commit],
    [null, { state: 'applied', ...intent, head: world.head() }],
  );
});

test('after a failed commit, nothing goes on until resume allows a new one', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  world.hook('pre-commit', 'echo Lint failed; exit 1');
  world.write('a.txt', 'fixed\n');
  assert.match((await world.fails(3, 'commit-failed', 'commit', '-m', 'Fix')).text, /\| Lint failed/);
  world.hook('pre-commit', 'true');
  for (const words of [['commit', '-m', 'Fix'], ['validate'], ['publish']])
    await world.refuses(3, 'attempt-open', ...words);
  assert.equal((await world.resume()).attempts.commit, null);
  await world.commitFix();
});

test('a commit whose result was lost is accepted by its parent and tree, and by nothing else', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  world.interceptGit('commit', async (run) => Promise.reject(await run()));
  world.write('a.txt', 'fixed\n');
  await world.fails(1, 'fault', 'commit', '-m', 'Fix');
  await world.refuses(3, 'attempt-open', 'publish');
  const made = world.head();
  const strangers = [
    'git commit -q --allow-empty -m Second',
    'git reset -q --hard $(git commit-tree -p HEAD~ -p main -m Merge HEAD:)',
  ];
  for (const script of strangers) {
    world.sh(script);
    await world.refuses(4, 'commit-differs', 'resume', '--ticket', await world.ticket());
    world.sh(`git reset -q --hard ${made}`);
  }
  assert.equal((await world.resume()).attempts.commit.state, 'applied');
  assert.equal(world.head(), made);
});

test('a hook that changes the tree stops the sweep for inspection', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  world.hook('pre-commit', 'echo formatted >a.txt; git add a.txt');
  world.write('a.txt', 'fixed\n');
  assert.equal((await world.fails(4, 'commit-differs', 'commit', '-m', 'Fix')).error.path, world.path());
  await world.refuses(4, 'commit-differs', 'resume', '--ticket', await world.ticket());
  world.sh('git reset -q --soft HEAD~');
  await world.resume();
  await world.ok('commit', '-m', 'Fix');
});

test('a lock that a killed Git left is named before anything is tried', async (t) => {
  const world = await sweepWorld(t, 'recorded');
  world.write('a.txt', 'fixed\n');
  world.write('.git/index.lock', '');
  await world.refuses(75, 'git-locked', 'commit', '-m', 'Fix');
});
