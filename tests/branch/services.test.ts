import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runChecks, runCommand } from '../../lib/branch/checks.ts';
import { DEFAULT_BRANCH, pushBranch, readRemoteBranches } from '../../lib/branch/remote.ts';
import { ToolSettings } from '../../lib/branch/settings.ts';
import { findDefaultBranches } from '../../lib/system/git.ts';
import { Sandbox } from '../support/base-sync.ts';

const OPTIONS = { timeoutMs: 20_000 };

test('each way in which a command can end has one name', async (t) => {
  const place = await new Sandbox(t).place();
  for (const [command, ending, timeoutMs = OPTIONS.timeoutMs] of [
    ['true', 'passed'],
    ['exit 128', 'failed'],
    ['exit 160', 'failed'],
    ['exit 139', 'crashed'],
    ['exit 143', 'killed'],
    ['kill -9 $$', 'killed'],
    ['sleep 20', 'timed-out', 50],
  ])
    assert.equal((await runCommand(place, command, { timeoutMs })).ending, ending, command);
});

test('checks stop at the first that does not pass, and see their own repository from within a Git hook', async (t) => {
  const box = new Sandbox(t);
  const place = await box.place(box.system({ GIT_DIR: `${box.origin}/.git` }));
  const results = await runChecks(place, ['git branch --show-current', 'false', 'true'], OPTIONS);
  assert.deepEqual(
    results.map(({ ending, outcome }) => `${ending} ${outcome.stdout}`),
    ['passed topic\n', 'failed '],
  );
});

test('a push moves the branch only from where it was seen, whatever the settings', async (t) => {
  const box = new Sandbox(t);
  const place = await box.place();
  const push = async (head, lease) =>
    (
      await pushBranch((args) => place.git.run(box.work, args), {
        remote: 'origin',
        branch: 'topic',
        head,
        lease,
      })
    ).exitCode;
  const look = (remote = 'origin') => readRemoteBranches(place, remote, [DEFAULT_BRANCH, 'topic']);
  const main = { name: 'main', tip: box.tip };
  const parent = box.sh('git config push.recurseSubmodules only; git rev-parse HEAD~');
  assert.deepEqual(await look(), { branches: [main, undefined] });
  assert.deepEqual([await push(parent, null), await push(box.head, null)], [0, 1]);
  assert.equal(await push(box.head, parent), 0);
  assert.deepEqual(await look(), { branches: [main, { name: 'topic', tip: box.head }] });
  assert.match((await look('../nowhere')).failure, /git exited 128/);
});

test('the default branch is the one that origin names, and then one of the usual names', async (t) => {
  const box = new Sandbox(t);
  const find = async () =>
    (await findDefaultBranches(box.system().git, box.work)).map(({ name, isNamed, local, origin }) => [
      name,
      isNamed,
      local,
      origin,
    ]);
  const main = box.sh('git rev-parse main');
  box.sh('git push -q origin topic:trunk/a; git remote set-head origin trunk/a');
  const usual = [
    ['main', false, main, main],
    ['master', false, undefined, undefined],
  ];
  assert.deepEqual(await find(), [['trunk/a', true, undefined, box.head], ...usual]);
  box.sh('git remote set-head origin --delete');
  assert.deepEqual(await find(), usual);
});

test('a setting takes its last value, and its default only if it is absent', () => {
  const given = (...values) => new ToolSettings(new Map([['tool.somekey', values]]), 'tool');
  assert.deepEqual([given().count('someKey', 3, 1, 9), given('1', ' 9 ').count('someKey', 3, 1, 9)], [3, 9]);
  assert.deepEqual([given().flag('someKey'), given('no', undefined).flag('someKey')], [false, true]);
  assert.equal(given('0.5').amount('someKey', 3, 10), 0.5);
  for (const value of [undefined, '', '0', '10', '1e0']) {
    assert.throws(() => given(value).count('someKey', 3, 1, 9), { code: 'bad-config' });
    assert.throws(() => given(value).amount('someKey', 3, 10), { code: 'bad-config' });
  }
});
