import assert from 'node:assert/strict';
import { test } from 'node:test';
import { contains, resolveCommit } from '../../lib/system/git.ts';
import { scratchTask } from '../support/custody.ts';

test('a commit that is not there is an answer, and a Git that failed is none', async (t) => {
  const { context, worktree, run } = scratchTask(t);
  const place = { git: context.git, repository: await context.git.locate(worktree) };
  run(worktree, 'git', 'commit', '-q', '--allow-empty', '-m', 'second');
  const [first, second] = [await resolveCommit(place, 'HEAD^'), await resolveCommit(place, 'HEAD')];
  const absent = 'a'.repeat(40);
  assert.equal(await resolveCommit(place, absent), undefined);
  assert.equal(await contains(place, second, first), true);
  assert.equal(await contains(place, first, second), false);
  assert.equal(await contains(place, second, absent), false);

  const silent = { ...place, git: { run: async () => ({ end: 'timed-out', stdout: '', stderr: '' }) } };
  await assert.rejects(contains(silent, second, first), { code: 'git-failed' });
  await assert.rejects(resolveCommit(silent, 'HEAD'), { code: 'git-failed' });
});
