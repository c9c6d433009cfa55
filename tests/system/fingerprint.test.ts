import assert from 'node:assert/strict';
import {
  chmodSync,
  chownSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { sha256 } from '../../lib/system/text.ts';
import { scratchTask, withEnvironment } from '../support/custody.ts';

function setUp(t) {
  const { context, worktree, run } = scratchTask(t);
  const git = (...args) => run(worktree, 'git', ...args);
  const write = (name, text) => writeFileSync(join(worktree, name), text);
  write('tracked', 'one');
  git('add', '.');
  git('commit', '-qm', 'tracked');
  const take = () => context.git.fingerprint(worktree);
  /** Each change must give a value that no earlier state had. */
  const assertAllDiffer = async (field, changes) => {
    const seen = new Set([(await take())[field]]);
    for (const change of changes) {
      change();
      const value = (await take())[field];
      assert.ok(!seen.has(value), `${change}`);
      seen.add(value);
    }
  };
  return { context, worktree, git, write, take, assertAllDiffer };
}

test('every change to a file changes the content, whatever its name or kind', async (t) => {
  const { worktree, git, write, assertAllDiffer } = setUp(t);
  const odd = ' a  "b"\n木 ';
  git('config', 'status.showUntrackedFiles', 'no');
  await assertAllDiffer('content', [
    () => write('tracked', 'two'),
    () => write('tracked', 'owt'),
    () => chmodSync(join(worktree, 'tracked'), 0o755),
    () => rmSync(join(worktree, 'tracked')),
    () => symlinkSync('nowhere', join(worktree, 'tracked')),
    () => write(odd, 'a'),
    () => write(odd, 'b'),
    () => [mkdirSync(join(worktree, 'deep')), write('deep/file', `${'x'.repeat(200_000)}a`)],
    () => write('deep/file', `${'x'.repeat(200_000)}b`),
    () => git('init', '-q', 'nested'),
    () => write('nested/file', 'a'),
    () => write('nested/file', 'b'),
  ]);
});

test('every byte of a large file counts, and the digest that 0.1.0 stored can still be made', async (t) => {
  const { context, worktree, git, write, assertAllDiffer } = setUp(t);
  const size = 2 * 1024 * 1024 + 5;
  const withByte = (at) => Buffer.alloc(size).fill(1, at, at + 1);
  await assertAllDiffer('content', [
    ...[0, 16, 262_144, size - 1].map((at) => () => write('large', withByte(at))),
    ...[size, size + 1].map((length) => () => write('large', Buffer.alloc(length))),
  ]);
  const stored = sha256(`${git('rev-parse', 'HEAD^{tree}')}\0large\0${0} ${sha256(Buffer.alloc(size + 1))}`);
  assert.equal((await context.git.fingerprint(worktree, 'sha256')).content, stored);
});

test("a clone that is another user's is read file by file", {
  skip: process.getuid() !== 0 && 'only root can make one',
}, async (t) => {
  const { worktree, git, write, assertAllDiffer } = setUp(t);
  git('init', '-q', 'theirs');
  mkdirSync(join(worktree, 'theirs/deep'));
  chownSync(join(worktree, 'theirs'), 12_345, 12_345);
  assert.throws(() => git('-C', 'theirs', 'status'));
  await assertAllDiffer('content', [
    () => write('theirs/deep/file', 'a'),
    () => write('theirs/deep/file', 'b'),
  ]);
});

test('work in a submodule counts, even if git is told to ignore it', async (t) => {
  const { git, write, assertAllDiffer } = setUp(t);
  git('init', '-q', 'sub');
  write('sub/file', 'one');
  git('-C', 'sub', 'add', '.');
  git('-C', 'sub', 'commit', '-qm', 'inner');
  git('add', 'sub');
  git('commit', '-qm', 'outer');
  git('config', 'diff.ignoreSubmodules', 'all');
  await assertAllDiffer('content', [() => write('sub/file', 'two'), () => write('sub/file', 'three')]);
});

test('the index, stash, branch and a restamped commit change the digest but not the content', async (t) => {
  const { git, write, take, assertAllDiffer } = setUp(t);
  write('tracked', 'two');
  write('new', 'file');
  const { content } = await take();
  await assertAllDiffer('digest', [
    () => git('add', 'new'),
    () => git('stash', 'store', git('stash', 'create')),
    () => git('rm', '-q', '--cached', 'tracked'),
    () => git('checkout', '-q', '-b', 'étape'),
    () => git('reset', '-q', '--soft', git('commit-tree', '-m', 'restamped', 'HEAD^{tree}')),
    () => git('checkout', '-q', '--detach'),
  ]);
  assert.equal((await take()).content, content);
});

test('reading changes nothing, and timestamps change nothing', async (t) => {
  const { worktree, git, take } = setUp(t);
  const index = git('rev-parse', '--path-format=absolute', '--git-path', 'index');
  const before = [await take(), readFileSync(index)];
  utimesSync(join(worktree, 'tracked'), 1, 1);
  assert.deepEqual([await take(), readFileSync(index)], before);
});

test('counts the changes of a half-done merge, and describes a repository with no commit', async (t) => {
  const { context, git, write, take } = setUp(t);
  for (const branch of ['theirs', 'ours']) {
    git('checkout', '-q', '-b', branch, 'fm/one');
    write('tracked', branch);
    git('commit', '-qam', branch);
  }
  assert.throws(() => git('merge', 'theirs'));
  const { branch, staged, modified, untracked, content } = await take();
  assert.deepEqual([branch, staged, modified, untracked], ['ours', 0, 1, 0]);
  write('tracked', 'resolved');
  assert.notEqual((await take()).content, content);

  git('init', '-q', '-b', 'new', join(context.cwd, 'unborn'));
  const unborn = await context.git.fingerprint(join(context.cwd, 'unborn'));
  assert.deepEqual([unborn.branch, unborn.head, unborn.tree], ['new', null, null]);
  await assert.rejects(context.git.fingerprint(context.cwd), { code: 'git-failed' });
});

test("a worktree is located by its real paths, whatever a hook's environment says", async (t) => {
  const { context, project, worktree } = scratchTask(t);
  const { git } = withEnvironment(context, { GIT_DIR: '/absent', GIT_WORK_TREE: '/absent' });
  symlinkSync(worktree, join(context.cwd, 'alias'));
  const { topLevel, commonDirectory } = await git.locate(join(context.cwd, 'alias'));
  assert.deepEqual([topLevel, commonDirectory], [worktree, join(project, '.git')]);
  for (const outside of [context.cwd, `${worktree}-absent`, commonDirectory])
    assert.equal(await git.locate(outside), undefined);
  await assert.rejects(withEnvironment(context, { PATH: '/absent' }).git.locate(worktree), {
    code: 'git-failed',
  });
});
