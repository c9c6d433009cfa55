import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { retireTask } from '../../lib/operator/retire/retire.ts';
import { findTask, loadTask } from '../../lib/task/task.ts';
import { scratchTask } from '../support/custody.ts';

/** The same home, in which every effect fails once the first has been made. */
function dyingAfterOneEffect(context) {
  let effects = 0;
  const spend = () => assert.ok(effects++ === 0, 'died');
  const output = async (directory, args, options) => {
    if (args[1] === 'remove' || args[1] === '-d') spend();
    return context.git.output(directory, args, options);
  };
  const rename = (from, to) => {
    // The worker's binding is written again by each run.
    if (!/\.(launch|recovery)$/.test(from)) spend();
    return context.disk.rename(from, to);
  };
  return { ...context, git: { ...context.git, output }, disk: { ...context.disk, rename } };
}

test('a retirement that is cut short after any effect is finished by the next, and loses nothing', async (t) => {
  const { context, project, worktree, run } = scratchTask(t);
  appendFileSync(join(project, '.git/info/exclude'), '.env\n');
  writeFileSync(join(context.home.state, 'one.status'), 'done: all\n');
  for (const name of ['.env', 'work.txt']) writeFileSync(join(worktree, name), name);
  run(worktree, 'sh', '-c', 'git add . && git commit -qm work');
  const tip = run(worktree, 'git', 'rev-parse', 'HEAD');

  let runs = 0;
  for (; findTask(context, 'one') && runs < 10; runs++) {
    const retiring = retireTask(dyingAfterOneEffect(context), loadTask(context, 'one'), {
      keepUnlanded: true,
    });
    await retiring.catch((error) => assert.equal(error.message, 'died'));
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
