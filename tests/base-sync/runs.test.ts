import assert from 'node:assert/strict';
import { mkdirSync, statSync } from 'node:fs';
import { describe, test } from 'node:test';
import { reportOn } from '../../lib/base-sync/report.ts';
import { runPath, summarizeSync } from '../../lib/base-sync/store.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';

describe('base-recovery: runs', () => {
  test('a branch is rebased, gated on its new HEAD and left tidy', async (t) => {
    const box = new Sandbox(t);
    const [head, tip] = [box.head, box.tip];
    box.sh('git branch bystander HEAD~ && git config rebase.updateRefs true && touch -t 200001010000 shared');
    box.commit('shared', 'changed\n', { where: 'origin' });
    const run = await box.run();
    assert.equal(standing(run), 'ready 1/4 e0 #1');
    assert.deepEqual(box.subjects, ['Add one', 'Add two']);
    assert.deepEqual(box.runsOf('gates'), [box.head]);
    const [operation] = run.base_sync_recovery.operations;
    assert.deepEqual([operation.head, operation.validated_head], [head, box.head]);
    assert.notEqual(operation.tip, tip);
    assert.equal(box.sh('git rev-parse bystander'), box.sh(`git rev-parse ${head}~`));
    assert.equal(box.sh('git status --porcelain; git branch --list "fm-*"; git worktree list | sed 1d'), '');
    assert.equal(statSync(box.recordPath).mode & 0o777, 0o600);
  });

  test('a new run follows a final one only when HEAD or the base has changed', async (t) => {
    const box = new Sandbox(t);
    const first = await box.run();
    assert.deepEqual(await box.run(), first);
    assert.deepEqual(await box.run({ replace: true }), first);
    box.commit('three', '3');
    const second = await box.run();
    assert.deepEqual([second.ordinal, standing(second)], [2, 'ready 0/4 e0 #0']);
    box.moveBase();
    assert.equal((await box.run({ resume: first.id })).id, first.id);
    assert.equal((await box.run()).ordinal, 3);
  });

  test('a later run keeps to the base that the branch was given', async (t) => {
    const box = new Sandbox(t);
    box.sh('git branch release main~', box.origin);
    await assert.rejects(box.run({ base: 'relase' }), { code: 'no-base', kind: 'usage' });
    await box.run({ base: 'release' });
    box.commit('three', '3');
    const run = await box.run();
    assert.deepEqual([run.base, standing(run)], ['release', 'ready 0/4 e0 #0']);
  });

  test('an unfinished run can be re-aimed at a base that exists, and keeps its counts', async (t) => {
    const box = new Sandbox(t, { gate: 'exit 75' });
    await box.run();
    await assert.rejects(box.run({ base: 'release' }), { code: 'no-base' });
    assert.equal(box.record.base, 'main');
    box.moveBase();
    box.sh('git branch -m main release', box.origin);
    assert.equal(standing(await box.run({ base: 'release' })), 'waiting:exit_75 2/4 e0 #2');
  });

  test('only another branch or task lets a run be replaced', async (t) => {
    const box = new Sandbox(t, { gate: 'false' });
    const first = await box.run();
    await assert.rejects(box.run({ replace: true }), { code: 'run-unfinished' });
    box.addTask('one');
    await assert.rejects(box.run({ replace: true }), { code: 'run-unfinished' });
    assert.equal((await box.run()).task, 'one');
    box.sh('rm "$FM_HOME/state/one.meta"');
    box.addTask('two');
    await assert.rejects(box.run(), { code: 'other-task' });
    const second = await box.run({ replace: true });
    const replaced = await box.run({ resume: first.id });
    assert.deepEqual([replaced.status, replaced.released_to], ['superseded', second.id]);
    box.sh('git switch -qc other');
    await assert.rejects(box.run(), { code: 'other-branch' });
    assert.equal((await box.run({ replace: true })).branch, 'other');
  });

  test('work that is not committed on a branch of its own is refused, and kept', async (t) => {
    const box = new Sandbox(t);
    box.write('work/notes', 'mine');
    await assert.rejects(box.run(), { code: 'unclean', message: /notes/ });
    assert.equal(box.read('work/notes'), 'mine');
    box.sh('rm notes; git switch -q --detach');
    await assert.rejects(box.run(), { code: 'no-branch' });
    box.sh('git switch -q main');
    await assert.rejects(box.run(), { code: 'branch-is-base' });
    assert.equal(box.record, undefined);
  });

  test('no slot is reserved for an unrelated history', async (t) => {
    const box = new Sandbox(t);
    box.sh('git switch -q --orphan lonely');
    box.commit('alone', 'alone');
    await assert.rejects(box.run(), { code: 'unrelated-history' });
    assert.equal(standing(box.record), 'active 0/4 e0 #0');
  });

  test('a finished run answers only while its checks, its push and the remote branch are as they were', async (t) => {
    const box = new Sandbox(t);
    const { id } = await box.run();
    box.set({ e2e: 'false' });
    assert.equal(standing(await box.run({ resume: id })), 'stopped:verification 0/4 e0 #0');
    box.set({ e2e: [] });
    await box.run();
    box.set({ push: true });
    const pushed = await box.run();
    assert.equal(box.sh('git rev-parse topic', box.origin), box.head);
    assert.deepEqual(await box.run(), pushed);
    box.sh('git switch -q topic; git commit -q --allow-empty -m Theirs; git switch -q main', box.origin);
    assert.equal(standing(await box.run()), 'stopped:divergence 0/4 e0 #0');
  });

  test('without a gate a branch can be rebased, but is neither called verified nor pushed', async (t) => {
    const box = new Sandbox(t, { gate: [], push: true });
    const { status, verified, pushed, summary } = reportOn(await box.run({ allowUnverified: true }));
    assert.deepEqual(
      [status, verified, pushed, box.subjects],
      ['rebased', false, false, ['Add one', 'Add two']],
    );
    assert.match(summary, /neither verified nor pushed/);
    assert.equal(box.sh('git branch --list topic', box.origin), '');
    box.set({ gate: 'true' });
    const gated = reportOn(await box.run({ allowUnverified: true }));
    assert.deepEqual([gated.status, gated.verified, gated.pushed], ['ready', true, true]);
  });

  test('a base that moves during the gate is followed, and the new HEAD is gated', async (t) => {
    const box = new Sandbox(t, { gate: `${SHELL.count('gates')}; ${SHELL.once('moved', SHELL.moveBase)}` });
    const run = await box.run();
    assert.equal(standing(run), 'ready 2/4 e0 #2');
    const [stale, fresh] = box.runsOf('gates');
    assert.deepEqual([run.verification_history[0].head, run.gate.head, box.head], [stale, fresh, fresh]);
  });

  test('a submodule that the base moved has to be updated before any gate', async (t) => {
    const box = new Sandbox(t);
    const git = 'git -c protocol.file.allow=always';
    box.sh(
      `git clone -q . ../library; ${git} submodule add -q ../library; git commit -qm Depend`,
      box.origin,
    );
    box.sh(
      `git pull -q --rebase origin main; ${git} submodule update -q --init; git config submodule.recurse true`,
    );
    box.commit('feature', 'new', { where: 'library' });
    box.sh('git -C library pull -q; git commit -qam Upgrade', box.origin);
    await assert.rejects(box.run(), { code: 'submodule-moved' });
    box.sh(`${git} submodule update -q`);
    assert.deepEqual([standing(await box.run()), box.runsOf('gates')], ['ready 1/4 e0 #1', [box.head]]);
  });

  test('a damaged record is kept, named and refused', async (t) => {
    const box = new Sandbox(t);
    assert.equal(summarizeSync(box.system(), box.repository), undefined);
    await box.run();
    mkdirSync(runPath(box.repository, 'r2-nosave'));
    assert.equal(summarizeSync(box.system(), box.repository).lifetime, 1);
    const path = box.recordPath;
    box.sh(`printf '{"version":1' > ${path}`);
    await assert.rejects(box.run({ replace: true }), { code: 'record-damaged', message: new RegExp(path) });
    assert.equal(box.read(path), '{"version":1');
    assert.equal(summarizeSync(box.system(), box.repository).status, 'damaged');
  });

  test('a setting that is missing, misspelt or malformed is named', async (t) => {
    const box = new Sandbox(t);
    const cases = [
      [{ gate: ' ' }, /no gate/],
      [{ gate: 'true', gates: 'x' }, /fm-base-sync.gates is not a setting/],
      [{ gates: [], push: 'maybe' }, /push takes true or false/],
      [{ push: ' No ', timeout: '5m' }, /timeout takes a whole number/],
    ];
    for (const [settings, message] of cases) {
      box.set(settings);
      await assert.rejects(box.run(), { code: 'bad-config', kind: 'usage', message });
    }
    box.set({ timeout: [] });
    box.sh('echo conflictRounds >> "$HOME/.gitconfig"');
    await assert.rejects(box.run(), { code: 'bad-config', message: /conflictRounds takes a whole number/ });
    box.set({ timeout: [] });
    await assert.rejects(box.run({ remote: '--upload-pack=false' }), { message: /no remote/ });
    await assert.rejects(box.run({ instructionFile: `${box.directory}/absent` }), {
      code: 'bad-instruction',
    });
  });
});
