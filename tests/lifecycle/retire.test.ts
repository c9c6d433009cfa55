import assert from 'node:assert/strict';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { retireTask } from '../../lib/lifecycle/retire/retire.ts';
import { findArchive } from '../../lib/task/archive.ts';
import { findTask, loadTask } from '../../lib/task/task.ts';
import { scratchTask } from '../support/custody.ts';
import { Death, mortal } from '../support/mortal.ts';

// The worker's binding is written again by each run, so moving that is no progress. Nor is any other bookkeeping.
const EFFECT =
  /^(git update-ref |disk\.(rename|move|remove) (?!.*(\.launch|\.recovery|lock|fm-scratch|\/state\/\.|busy)))/;

test('a retirement that is cut short after any effect is finished by the next, and loses nothing', async (t) => {
  const { context, project, worktree, run } = scratchTask(t);
  appendFileSync(join(project, '.git/info/exclude'), '.env\n');
  writeFileSync(join(context.home.state, 'one.status'), 'done: all\n');
  for (const name of ['.env', 'work.txt']) writeFileSync(join(worktree, name), name);
  run(worktree, 'sh', '-c', 'git add . && git commit -qm work');
  const tip = run(worktree, 'git', 'rev-parse', 'HEAD');

  const done = new Set();
  let runs = 0;
  for (; findTask(context, 'one') && runs < 30; runs++) {
    const isNewEffect = (step) => EFFECT.test(step) && done.size < done.add(step).size;
    const dyingAfterEffect = mortal(context, () => false, isNewEffect);
    const retiring = retireTask(dyingAfterEffect, loadTask(context, 'one'), { keepUnlanded: true });
    await retiring.catch((error) => assert.ok(error instanceof Death, error));
  }
  assert.ok(runs >= 8 && runs < 30, `${runs} runs`);
  assert.equal(existsSync(worktree), false);
  assert.equal(
    run(project, 'git', 'for-each-ref', '--format=%(refname)', '--contains', tip),
    `refs/fm/retired/one/${tip.slice(0, 12)}`,
  );
  const archive = findArchive(context, 'one');
  for (const name of ['ignored/.env', 'status', 'meta']) assert.ok(existsSync(join(archive, name)), name);
  assert.deepEqual(readdirSync(join(archive, 'ignored')), ['.env']);
});

/** Task `one` with a shell in its worktree, and `land`, which commits all and merges it. */
function taskAtWork(t) {
  const scratch = scratchTask(t);
  const { context, project, worktree, run } = scratch;
  const sh = (text, cwd = worktree) => run(cwd, 'sh', '-ec', text);
  const land = () => sh('git merge -q fm/one', sh('git add -A; git commit -qm work') || project);
  const retire = (keepUnlanded = false) => retireTask(context, loadTask(context, 'one'), { keepUnlanded });
  const collect = () =>
    sh('git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now', project);
  return { ...scratch, sh, land, retire, collect };
}

function taskWithSubmodule(t) {
  const task = taskAtWork(t);
  const library = 'git init -q library; cd library; echo .env >.gitignore; git add .; git commit -qm first';
  task.sh(`${library}; git tag -am v1 v1`, task.context.cwd);
  task.sh('git -c protocol.file.allow=always submodule -q add ../library');
  task.land();
  return task;
}

test('a task is kept while its submodule has an untracked file that a setting hides', async (t) => {
  const { retire, sh } = taskWithSubmodule(t);
  sh('git config --global status.showUntrackedFiles no; : >library/notes');
  await assert.rejects(retire(), { code: 'work-uncommitted', message: /library/ });
});

test('a submodule whose origin has all of it leaves nothing in the archive', async (t) => {
  assert.deepEqual((await taskWithSubmodule(t).retire()).kept, { refs: [], paths: [] });
});

const UNSEEN_FILES = {
  'an edit that the index hides': ['.gitignore', 'git -C library update-index --assume-unchanged .gitignore'],
  'a file, though it is not checked out': ['notes', 'git submodule -q deinit library'],
};

for (const [work, [name, script]] of Object.entries(UNSEEN_FILES)) {
  test(`in a submodule, ${work} is set aside`, async (t) => {
    const { retire, sh } = taskWithSubmodule(t);
    sh(`${script}; echo mine >library/${name}`);
    const { archive } = await retire();
    assert.equal(readFileSync(join(archive, 'ignored/library', name), 'utf8'), 'mine\n');
  });
}

const UNSEEN_COMMITS = {
  'is not checked out': 'git submodule -q deinit -f library',
  'only a tag holds':
    'cd library; git tag mine; git checkout -q --detach; git branch -qf master v1; cd ..; git submodule -q update',
  'its origin once had':
    'git -C library push -q origin HEAD:refs/heads/gone; git -C ../library branch -qD gone; git submodule -q update',
};

for (const [how, script] of Object.entries(UNSEEN_COMMITS)) {
  test(`a submodule's commit that ${how} stays in a repository that git can use`, async (t) => {
    const { retire, sh } = taskWithSubmodule(t);
    sh(`git -C library commit -qm private --allow-empty; ${script}`);
    const { archive, kept } = await retire();
    assert.deepEqual(kept.paths, [join(archive, 'git/modules/library')]);
    assert.match(sh('git log --all --format=%s', kept.paths[0]), /private/);
  });
}

test('what a clean filter hides is set aside, and what a checkout would write again is not', async (t) => {
  const { retire, sh, land } = taskAtWork(t);
  sh(`git config filter.strip.clean 'grep -v output'; printf '*.nb filter=strip\\n*.bat eol=crlf\\n' >.gitattributes
      printf 'cell\\noutput\\n' >a.nb; printf 'cell\\n' >b.nb; printf 'one\\r\\n' >c.bat`);
  land();
  const { archive, kept } = await retire();
  assert.deepEqual(kept.paths, [join(archive, 'ignored/a.nb')]);
  assert.equal(readFileSync(kept.paths[0], 'utf8'), 'cell\noutput\n');
});

test('a worktree that moved with its home is judged where it is now', async (t) => {
  const { context, retire, sh, worktree } = taskAtWork(t);
  const moved = join(context.home.directory, 'worktrees/one');
  sh('echo staged >new; git add new');
  mkdirSync(dirname(moved));
  renameSync(worktree, moved);
  await assert.rejects(retire(), { code: 'work-uncommitted', message: /\(new\)/ });
  sh('git rm -qf new', moved);
  await retire();
  assert.equal(existsSync(moved), false);
});

test('the index of a worktree that is gone gets a ref, with each side of a conflict', async (t) => {
  const { project, retire, sh, worktree, collect } = taskAtWork(t);
  sh(`echo staged >new; git add new
      printf '100644 %s 2\\tboth\\n' "$(echo ours | git hash-object -w --stdin)" | git update-index --index-info`);
  rmSync(worktree, { recursive: true });
  const [ref] = (await retire()).kept.refs;
  collect();
  assert.equal(sh(`git show ${ref}:new ${ref}:both~2`, project), 'staged\nours');
});

test("what only a worktree's own ref or unfinished operation names gets a ref", async (t) => {
  const { project, retire, sh, collect } = taskAtWork(t);
  const blob = sh('echo mine | git hash-object -w --stdin');
  const commit = sh('git commit-tree -m loose HEAD^{tree}');
  sh(`git update-ref refs/worktree/mine ${blob}; echo ${commit} >"$(git rev-parse --git-path ORIG_HEAD)"`);
  await retire();
  collect();
  assert.equal(sh(`git show -s --format=%s ${blob} ${commit}`, project), 'mine\nloose');
});

test('commits that were amended away share one ref', async (t) => {
  const { project, retire, sh, collect } = taskAtWork(t);
  sh(
    'git commit -qm one --allow-empty; for n in two three; do git commit -qm $n --amend --allow-empty; done',
  );
  sh('git merge -q fm/one', project);
  const { refs } = (await retire()).kept;
  collect();
  assert.equal(refs.length, 1);
  assert.deepEqual(sh(`git log --no-walk --format=%s ${refs[0]}^@`, project).split('\n').sort(), [
    'one',
    'two',
  ]);
});

test("the watcher's markers go with the task, and another task's stay", async (t) => {
  const { context, retire } = taskAtWork(t);
  const markers = (id) => [
    `.seen-${id}_status`,
    `.seen-${id}_turn-ended`,
    `.hb-surfaced-${id}`,
    `.gone-${id}`,
    `.hash-crew_fm-${id}`,
  ];
  for (const name of ['one', 'one.b', 'x-one'].flatMap(markers))
    writeFileSync(join(context.home.state, name), '');
  await retire();
  assert.deepEqual(
    readdirSync(context.home.state).sort(),
    [...['one.b', 'x-one'].flatMap(markers), 'archive'].sort(),
  );
});

test('ignored files are archived from submodules and untracked directories too', async (t) => {
  const { worktree, retire, sh } = taskWithSubmodule(t);
  sh('echo .env >>"$(git rev-parse --git-path info/exclude)"');
  mkdirSync(join(worktree, 'new/empty'), { recursive: true });
  const paths = ['library/.env', 'new/.env'];
  for (const path of paths) writeFileSync(join(worktree, path), path);
  const { archive } = await retire();
  for (const path of paths) assert.equal(readFileSync(join(archive, 'ignored', path), 'utf8'), path);
});

const skip = process.platform === 'darwin' && 'macOS has no such names';
test('an ignored file whose name is not UTF-8 is set aside', { skip }, async (t) => {
  const { project, worktree, retire } = taskAtWork(t);
  const named = (directory) =>
    Buffer.concat([Buffer.from(`${directory}/`), Buffer.from('café.key', 'latin1')]);
  appendFileSync(join(project, '.git/info/exclude'), '*.key\n');
  writeFileSync(named(worktree), 'secret');
  assert.equal(readFileSync(named(join((await retire()).archive, 'ignored')), 'utf8'), 'secret');
});
