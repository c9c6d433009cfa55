import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openWorkplace, withWorkplace } from '../../lib/branch/workplace.ts';
import { createGit } from '../../lib/system/git.ts';
import { readWorktree, whyUnclean } from '../../lib/system/git-status.ts';
import { probeNoHold } from '../../lib/task/custody.ts';
import { scratchContext } from '../support/scratch.ts';

function setUp(t) {
  const context = scratchContext(t);
  const worktree = join(context.cwd, 'work');
  mkdirSync(join(worktree, 'inner'), { recursive: true });
  const git = (...args) => execFileSync('git', args, { cwd: worktree, env: context.env }).toString().trim();
  git('init', '-q', '-b', 'topic');
  const addTask = (id) =>
    writeFileSync(
      join(context.home.state, `${id}.meta`),
      `window=crew:fm-${id}\nworktree=${worktree}\nproject=${worktree}\npr=https://example.invalid/pull/1\n`,
    );
  return { context, worktree, git, addTask };
}

test("a directory inside a task's worktree gets the task's custody, and keeps a second writer out", async (t) => {
  const { context, worktree, addTask } = setUp(t);
  assert.equal((await openWorkplace(context, { directory: 'work' })).owner, undefined);
  addTask('one');
  const place = await openWorkplace(context, { directory: 'work/inner' });
  assert.equal(place.repository.topLevel, worktree);
  assert.equal(place.owner.pr, 'https://example.invalid/pull/1');
  const homeless = await openWorkplace({ ...context, env: {} }, { directory: worktree });
  const request = { purpose: 'a test', waitMs: 0 };
  await withWorkplace(place, request, async () => {
    assert.equal(probeNoHold(context, 'one').answer, 'no');
    await assert.rejects(withWorkplace(homeless, request, assert.fail), { code: 'lock-busy' });
  });
  assert.equal(probeNoHold(context, 'one').answer, 'yes');
});

test('an unclear workplace is refused', async (t) => {
  const { context, addTask } = setUp(t);
  addTask('one');
  addTask('two');
  await assert.rejects(openWorkplace(context, { directory: 'work' }), { code: 'worktree-shared' });
  await assert.rejects(openWorkplace(context, { directory: 'absent' }), { code: 'not-a-worktree' });
  await assert.rejects(openWorkplace(context, { directory: 'work', task: 'one' }), { code: 'bad-usage' });
  assert.equal((await openWorkplace(context, { task: 'two' })).owner.task.id, 'two');
});

test('every kind of change makes a worktree unclean, whatever the settings hide', async (t) => {
  const { context, worktree, git } = setUp(t);
  const { repository } = await openWorkplace(context, { directory: worktree });
  writeFileSync(join(worktree, 'a b'), '1');
  writeFileSync(join(worktree, 'staged'), '1');
  git('add', '.');
  git('commit', '-qm', 'First');
  const clean = await readWorktree(context, repository);
  assert.deepEqual(
    [clean.head, clean.branch, whyUnclean(clean)],
    [git('rev-parse', '@'), 'topic', undefined],
  );
  git('config', 'status.showUntrackedFiles', 'no');
  for (const name of ['a b', 'staged', 'inner/new\nline']) writeFileSync(join(worktree, name), '2');
  git('add', 'staged');
  assert.deepEqual((await readWorktree(context, repository)).changes, [
    { path: 'a b', kind: 'unstaged' },
    { path: 'staged', kind: 'staged' },
    { path: 'inner/new\nline', kind: 'untracked' },
  ]);
});

test("a worktree is not taken for nobody's while a damaged record may name it", async (t) => {
  const { context, worktree, addTask } = setUp(t);
  const write = (text) => writeFileSync(join(context.home.state, 'hurt.meta'), text);
  const open = () => openWorkplace(context, { directory: 'work' });
  write('kind=landing\npr=https://example.invalid/pull/2\n');
  assert.equal((await open()).owner, undefined);
  for (const text of ['', 'window=crew:fm-hurt\nwork', `worktree=${worktree}\n\0`]) {
    write(text);
    await assert.rejects(open(), { code: 'record-damaged', kind: 'person', message: /hurt\.meta/ });
  }
  addTask('one');
  assert.equal((await open()).owner.task.id, 'one');
});

test('a directory that Git may not enter is not taken for absent', async () => {
  const saying = (cause) =>
    createGit({
      run: async () => ({
        end: 'exited',
        exitCode: 128,
        stdout: '',
        stderr: `fatal: cannot change to '/w': ${cause}\n`,
      }),
    });
  assert.equal(await saying('No such file or directory').locate('/w'), undefined);
  for (const cause of ['Permission denied', 'Input/output error'])
    await assert.rejects(saying(cause).locate('/w'), { code: 'git-failed' });
});
