import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { Locks } from '../../lib/custody/locks.ts';
import { listIncluded, prepareWorktree, readRecipe } from '../../lib/lifecycle/spawn/prepare.ts';
import { settleInterrupted, spawnWorker } from '../../lib/lifecycle/spawn/spawn.ts';
import { findTask } from '../../lib/task/task.ts';
import { scratchTask } from '../support/custody.ts';
import { mortal } from '../support/mortal.ts';

function write(directory, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }
}

test('a spawn that dies after any effect, up to its record, is taken back whole', async (t) => {
  const { context, bin, project, run } = scratchTask(t);
  rmSync(join(bin, 'treehouse'));
  write(project, { '.gitignore': '.env', '.worktreeinclude': '.env', '.env': 'secret' });
  write(context.home.data, { 'a/brief.md': 'Written by hand.' });
  run(project, 'sh', '-ec', 'git add .; git commit -qm include');
  const look = () =>
    run(
      project,
      'sh',
      '-ec',
      `git worktree list; git for-each-ref; ls .git/worktrees; cd "$FM_HOME"; find . -type f ! -path '*.lock*' -exec cksum {} + | sort`,
    );
  const before = look();
  const request = { id: 'a', project, kind: 'ship', harness: 'sleep 600', brief: 'Go.' };
  const EFFECT = /^(git worktree|disk\.(replace|copy|move) (?!.*(lock|driver)))/;

  let deaths = 0;
  for (let isPublished = false; !isPublished; deaths++) {
    let effects = 0;
    const dying = mortal(
      context,
      () => false,
      (step) => EFFECT.test(step) && effects++ === deaths,
    );
    await assert.rejects(spawnWorker({ ...dying, locks: new Locks(dying) }, request));
    isPublished = findTask(context, 'a') !== undefined;
    await settleInterrupted(context, 'a', () => {});
    assert.equal(look(), before, `after effect ${deaths}`);
  }
  assert.equal(deaths, 9);
});

test('.worktreeinclude selects ignored files, and reaches into an ignored directory only by naming it', async (t) => {
  const { context, project, run } = scratchTask(t);
  const wanted = [
    '.env',
    'a b/.env',
    'certs/deep/key',
    'config/local.json',
    'deep/.tool/x.json',
    'only/.env',
  ];
  const others = [
    '.env.example',
    '.env.prod',
    'a b/code',
    'config/big.bin',
    'node_modules/x/.env',
    'node_modules/x/code',
    'untracked.txt',
  ];
  write(project, Object.fromEntries([...wanted, ...others].map((path) => [path, path])));
  write(project, {
    '.gitignore': '.env*\ncerts/\nconfig\nnode_modules\n.tool\n',
    '.worktreeinclude':
      '\ufeff.env*\r\n# node_modules\r\n!.env.prod\r\ncerts/\r\nconfig/local.json\r\n**/.tool/*.json\r\n*.txt',
  });
  symlinkSync('.env', join(project, '.env.link'));
  run(project, 'git', 'add', '-f', '.env.example', 'a b/code');
  assert.deepEqual(await listIncluded(context, project), wanted);
});

test('a file is not copied where it could be committed, over another, or through a link', async (t) => {
  const { context, project, worktree, run } = scratchTask(t);
  write(project, { '.gitignore': '*.key', '.worktreeinclude': '*.key' });
  write(project, { ':a.key': 'a', 'exposed.key': 'b', 'there.key': 'c', 'link/d.key': 'd' });
  write(worktree, { '.gitignore': '*.key\n!exposed.key', 'there.key': 'own' });
  symlinkSync(context.env.HOME, join(worktree, 'link'));
  const remarks = [];
  const recipe = await readRecipe(context, await context.git.locate(project));
  await prepareWorktree(context, recipe, 'one', worktree, {
    remark: (_, text) => remarks.push(text),
    progress() {},
  });
  assert.equal(run(worktree, 'sh', '-c', 'find -L . -name "*.key" | sort'), './:a.key\n./there.key');
  assert.equal(readFileSync(join(worktree, 'there.key'), 'utf8'), 'own');
  assert.match(remarks.join(), /^exposed.key was not copied/);
});
