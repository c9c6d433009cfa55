import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { describe, test } from 'node:test';
import { createGit } from '../../lib/system/git.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { Death, dying } from '../support/mortal.ts';

/** Kills a pass, and returns the operation that it left. */
async function crash(box, pattern, when = 'before') {
  await assert.rejects(box.run({}, dying(box.system(), pattern, when)), Death);
  return box.record.base_sync_recovery.operations.at(-1);
}

describe('base-recovery: what a crash left', () => {
  test('a pending operation finishes on its saved tip before a newer base takes a slot', async (t) => {
    const box = new Sandbox(t);
    const { head, tip } = box;
    const operation = await crash(box, /^git worktree add/);
    assert.deepEqual([operation.head, operation.tip, operation.picks.length], [head, tip, 2]);
    const newer = box.moveBase();
    const run = await box.run();
    assert.equal(standing(run), 'ready 2/4 e0 #2');
    assert.deepEqual(
      run.base_sync_recovery.operations.map((each) => each.tip),
      [tip, newer],
    );
    assert.deepEqual(
      run.passes.map(({ end }) => end),
      ['unrecorded', 'recorded'],
    );
    assert.deepEqual(run.base_sync_recovery.episodes[0].prior_boundaries, []);
  });

  for (const [file, text] of [
    ['HEAD', '0'.repeat(40)],
    ['commondir', ''],
  ]) {
    test(`a scratch that a killed Git left with half a ${file} does not block the fetch`, async (t) => {
      const box = new Sandbox(t);
      const { scratch } = await crash(box, /^git rebase/);
      box.sh(
        `cd "$(git rev-parse --git-dir)"; echo initializing > locked; printf '${text}' > ${file}`,
        scratch,
      );
      box.moveBase();
      assert.equal(standing(await box.run()), 'ready 2/4 e0 #2');
    });
  }

  test('a rebase that was killed just as it moved its branch is done again', async (t) => {
    const box = new Sandbox(t, { fixer: SHELL.keepBoth });
    box.conflict();
    const { scratch } = await crash(box, /^git rebase --continue/);
    box.sh('git update-ref "$(cat "$(git rev-parse --git-dir)/rebase-merge/head-name")" HEAD', scratch);
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.equal(box.read('work/shared'), 'start\ntheirs\nours\n');
  });

  test('a scratch that Git does not answer for is kept, with the resolution that was paid for', async (t) => {
    const box = new Sandbox(t, { fixer: `${SHELL.count('fixes')}; ${SHELL.keepBoth}` });
    box.conflict();
    const { scratch } = await crash(box, /^git rebase --continue/);
    const system = box.system();
    const hung = { end: 'timed-out', exitCode: undefined, stdout: '', stderr: '' };
    const run = async (program, args, options) =>
      args[1] === scratch && args[2] === 'rev-parse' ? hung : system.programs.run(program, args, options);
    await assert.rejects(box.run({}, { ...system, git: createGit({ run }) }), { code: 'git-failed' });
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.equal(box.runsOf('fixes').length, 1);
  });

  test('a finished scratch that fails any check is left as found, and passes once restored', async (t) => {
    const box = new Sandbox(t);
    const { scratch, head, tip } = await crash(box, /^git rebase/, 'after');
    const [result, branch] = box.sh('git rev-parse HEAD; git branch --show-current', scratch).split('\n');
    const cases = [
      ['git commit -q --allow-empty -m Extra', /extra commit/],
      ['git update-ref HEAD HEAD~; git read-tree -u --reset HEAD', /lacks .* \(Add two\)/],
      ['git commit -q --amend -m Renamed', /lacks/],
      [`git commit -q --amend --no-edit --date '2001-01-01 00:00'`, /lacks/],
      [`echo '<<<<<<< HEAD' >> two; git commit -qa --amend --no-edit`, /conflict markers/],
      ['echo edit >> two', /uncommitted/],
      ['git switch -q --detach', /is not on/],
      [`git update-ref ORIG_HEAD ${tip}`, /ORIG_HEAD/],
      [`git update-ref HEAD ${head}~; git read-tree -u --reset HEAD`, /does not descend/],
    ];
    for (const [spoil, reason] of cases) {
      const found = box.sh(`${spoil}; git rev-parse HEAD; git status --porcelain`, scratch);
      const run = await box.run();
      assert.equal(standing(run), 'stopped:unknown 1/4 e0 #1');
      assert.match(run.base_sync_recovery.stop.detail, reason);
      assert.deepEqual(
        [box.head, box.sh('git rev-parse HEAD; git status --porcelain', scratch)],
        [head, found],
      );
      box.sh(`git checkout -qf -B ${branch} ${result}; git update-ref ORIG_HEAD ${head}`, scratch);
    }
    assert.deepEqual([standing(await box.run()), box.head], ['ready 1/4 e0 #1', result]);
  });

  test('a standing rebase that is not ours is abandoned with its slot and scratch', async (t) => {
    const box = new Sandbox(t, { fixer: 'exit 75' });
    const head = box.conflict();
    const [{ scratch }] = (await box.run()).base_sync_recovery.operations;
    await assert.rejects(box.abandon(), { code: 'wrong-state' });
    box.sh(`echo ${head} > "$(git rev-parse --git-dir)/rebase-merge/onto"`, scratch);
    assert.match((await box.run()).base_sync_recovery.stop.detail, /has onto/);
    await assert.rejects(box.abandon(box.tip), { code: 'other-head' });
    assert.equal(standing(await box.abandon()), 'active 1/4 e0 #1');
    box.set({ fixer: SHELL.keepBoth });
    assert.deepEqual([standing(await box.run()), existsSync(scratch)], ['ready 2/4 e0 #2', true]);
  });

  test('without a scratch, only a HEAD that has the tip and every patch completes the operation', async (t) => {
    const box = new Sandbox(t);
    await crash(box, /^git worktree add/);
    box.sh('git branch whole; git reset -q --hard HEAD~; git rebase -q origin/main');
    assert.equal(standing(await box.run()), 'stopped:unknown 1/4 e0 #1');
    box.sh('git cherry-pick whole');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });

  test('a validated resolution needs no scratch, and no other commit inherits it', async (t) => {
    const box = new Sandbox(t, { fixer: SHELL.keepBoth });
    box.conflict();
    const { validated_head: result, scratch } = await crash(box, /^git read-tree/);
    assert.equal(existsSync(scratch), false);
    box.sh(`git reset -q --hard ${result}; git commit -q --allow-empty -m Later`);
    assert.equal(standing(await box.run()), 'stopped:unknown 1/4 e0 #1');
    box.sh(`git reset -q --hard ${result}`);
    const run = await box.run();
    assert.deepEqual([standing(run), run.rebase_fixes.length], ['ready 1/4 e0 #1', 1]);
  });

  test("a move cut short in the middle of a file is completed, but never over a person's edit", async (t) => {
    const box = new Sandbox(t);
    box.commit('shared', 'a longer text\n', { where: 'origin' });
    await crash(box, /^git read-tree/);
    box.write('work/moving', 'more\n');
    box.write('work/shared', 'my own edit\n');
    await assert.rejects(box.run(), { code: 'unclean', message: /\(shared\)/ });
    assert.equal(box.read('work/shared'), 'my own edit\n');
    box.write('work/shared', 'a long');
    box.sh('git update-index --assume-unchanged one; echo hidden > one');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.deepEqual([box.read('work/shared'), box.read('work/one')], ['a longer text\n', 'hidden\n']);
  });

  test('edits and commits made while the scratch was rebased are kept', async (t) => {
    const box = new Sandbox(t, { fixer: `${SHELL.keepBoth}; printf start > "$BOX/work/shared"` });
    box.conflict();
    await assert.rejects(box.run(), { code: 'unclean' });
    assert.equal(box.read('work/shared'), 'start');
    const head = box.commit('shared', 'mine');
    assert.deepEqual([standing(await box.run()), box.head], ['stopped:unknown 1/4 e0 #1', head]);
  });

  for (const [ours, theirs] of [
    ['secret', 'secret'],
    ['secret/key', 'secret'],
    ['secret', 'secret/key'],
  ]) {
    test(`an ignored ${ours} is not overwritten by the base's ${theirs}`, async (t) => {
      const box = new Sandbox(t);
      box.write(`work/${ours}`, 'mine');
      box.commit(theirs, 'theirs', { where: 'origin' });
      await assert.rejects(box.run(), { code: 'ignored-file' });
      assert.equal(box.read(`work/${ours}`), 'mine');
      box.sh('rm -r secret');
      assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    });
  }

  test('a pick may go missing when the base has its change, and markers that are data may stay', async (t) => {
    const box = new Sandbox(t);
    box.commit('three', 'three\n');
    box.commit('fixture', '<<<<<<< ours\n>>>>>>> theirs\n');
    box.sh('git commit -q --allow-empty -m Empty');
    box.commit('one', 'one\n', { where: 'origin' });
    box.sh('echo three > three; echo other > other; git add .; git commit -qm Squashed', box.origin);
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.deepEqual(box.subjects, ['Add two', 'Write fixture', 'Empty']);
  });

  test('a commit that Git cannot sign is a fault, not a conflict', async (t) => {
    const box = new Sandbox(t);
    box.sh('git config commit.gpgSign true; git config gpg.program false');
    await assert.rejects(box.run(), { code: 'git-failed' });
    box.sh('git config commit.gpgSign false');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    assert.deepEqual(box.subjects, ['Add one', 'Add two']);
  });
});
