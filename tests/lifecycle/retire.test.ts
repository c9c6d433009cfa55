import assert from 'node:assert/strict';
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { retireTask } from '../../lib/lifecycle/retire/retire.ts';
import { findTask, loadTask } from '../../lib/task/task.ts';
import { scratchTask } from '../support/custody.ts';
import { Death, mortal } from '../support/mortal.ts';

// The worker's binding is written again by each run, so moving that is no progress.
const EFFECT = /^(git \S+ (remove|-d) |disk\.(rename|move) (?!.*\.(launch|recovery)$))/;

test('a retirement that is cut short after any effect is finished by the next, and loses nothing', async (t) => {
  const { context, project, worktree, run } = scratchTask(t);
  appendFileSync(join(project, '.git/info/exclude'), '.env\n');
  writeFileSync(join(context.home.state, 'one.status'), 'done: all\n');
  for (const name of ['.env', 'work.txt']) writeFileSync(join(worktree, name), name);
  run(worktree, 'sh', '-c', 'git add . && git commit -qm work');
  const tip = run(worktree, 'git', 'rev-parse', 'HEAD');

  let runs = 0;
  for (; findTask(context, 'one') && runs < 10; runs++) {
    let effects = 0;
    const dyingAtSecondEffect = mortal(context, (step) => EFFECT.test(step) && effects++ > 0);
    const retiring = retireTask(dyingAtSecondEffect, loadTask(context, 'one'), { keepUnlanded: true });
    await retiring.catch((error) => assert.ok(error instanceof Death, error));
  }
  assert.equal(runs, 5);
  assert.equal(existsSync(worktree), false);
  assert.equal(
    run(project, 'git', 'for-each-ref', '--format=%(refname)', '--contains', tip),
    `refs/fm/retired/one/${tip.slice(0, 12)}`,
  );
  const archived = readdirSync(join(context.home.state, 'archive'), { recursive: true });
  for (const name of ['ignored/.env', 'status', 'meta'])
    assert.ok(
      archived.some((path) => path.endsWith(`/${name}`)),
      name,
    );
});

/** A task whose landed work has the submodule `library`, which ignores `.env`. */
function taskWithSubmodule(t) {
  const { context, task, project, worktree, run } = scratchTask(t);
  const sh = (cwd, text) => run(cwd, 'sh', '-ec', text);
  sh(context.cwd, 'git init -q library; cd library; echo .env >.gitignore; git add .; git commit -qm first');
  sh(worktree, 'git -c protocol.file.allow=always submodule -q add ../library; git commit -qm library');
  sh(project, 'git merge -q fm/one');
  const retire = () => retireTask(context, task, { keepUnlanded: false });
  return { worktree, retire, sh: (text) => sh(worktree, text) };
}

const UNSEEN_IN_SUBMODULE = {
  'an untracked file that a setting hides':
    'git config --global status.showUntrackedFiles no; : >library/notes',
  'an edit that the index hides':
    'cd library; git update-index --assume-unchanged .gitignore; echo more >>.gitignore',
  'a commit, though it is not checked out':
    'git -C library commit -qm private --allow-empty; git submodule -q deinit -f library',
  'a file, though it is not checked out': 'git submodule -q deinit library; : >library/notes',
};

for (const [work, script] of Object.entries(UNSEEN_IN_SUBMODULE)) {
  test(`a task is kept while its submodule has ${work}`, async (t) => {
    const { retire, sh } = taskWithSubmodule(t);
    sh(script);
    await assert.rejects(retire(), { code: 'work-uncommitted', message: /library/ });
  });
}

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
test('a task is kept while an ignored file has a name that is not UTF-8', { skip }, async (t) => {
  const { context, task, project, worktree } = scratchTask(t);
  appendFileSync(join(project, '.git/info/exclude'), '*.key\n');
  writeFileSync(Buffer.concat([Buffer.from(`${worktree}/`), Buffer.from('café.key', 'latin1')]), 'secret');
  await assert.rejects(retireTask(context, task, { keepUnlanded: false }), {
    code: 'work-uncommitted',
    message: /not UTF-8/,
  });
});
