import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Locks } from '../../lib/custody/locks.ts';
import { repositoryLock } from '../../lib/custody/repository.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { hurried, mortal } from '../support/mortal.ts';

const episodeOf = (run) => run.base_sync_recovery.episodes.at(-1);

describe('base-recovery: outages', () => {
  test('only a resumption after progress and an outage opens an episode, and only once', async (t) => {
    const box = new Sandbox(t, { gate: SHELL.whileFile('down', 'exit 75') });
    box.write('down');
    const { id } = await box.run();
    const { boundary } = episodeOf(box.record);
    assert.deepEqual([boundary.pass, boundary.head, box.record.gate], [1, box.head, null]);
    await box.run();
    assert.equal(standing(await box.run({ resume: id })), 'waiting:exit_75 1/4 e0 #1');
    assert.deepEqual(episodeOf(box.record).boundary, boundary);

    await box.ownerResume();
    const renewed = await box.run();
    assert.equal(standing(renewed), 'waiting:exit_75 0/4 e1 #1');
    assert.deepEqual([episodeOf(renewed).synced_head, episodeOf(renewed).boundary], [null, null]);
    await box.ownerResume();
    assert.equal(standing(await box.run()), 'waiting:exit_75 0/4 e1 #1');

    box.moveBase();
    await box.run();
    assert.equal(standing(await box.run()), 'waiting:exit_75 1/4 e1 #2');
    await box.ownerResume();
    box.sh('rm "$BOX/down"');
    const done = await box.run();
    assert.equal(standing(done), 'ready 0/4 e2 #2');
    assert.deepEqual(
      done.base_sync_recovery.renewals.map(({ generation }) => generation),
      [1, 3],
    );
  });

  test('a resumption does not outlive a new instruction, a new HEAD or further progress', async (t) => {
    const box = new Sandbox(t, { gate: 'exit 75' });
    box.write('brief', 'One thing.');
    await box.run({ instructionFile: `${box.directory}/brief` });
    await box.ownerResume();
    box.write('brief', 'Another thing.');
    assert.equal(standing(await box.run()), 'waiting:exit_75 1/4 e0 #1');
    await box.ownerResume();
    box.commit('three', '3');
    assert.equal(standing(await box.run()), 'waiting:exit_75 1/4 e0 #1');
    box.moveBase();
    await box.run();
    const run = await box.run();
    assert.equal(standing(run), 'waiting:exit_75 2/4 e0 #2');
    assert.equal(episodeOf(run).prior_boundaries.length, 1);
  });

  test('a killed gate is neither red nor a boundary', async (t) => {
    const box = new Sandbox(t);
    for (const gate of ['kill -9 $$', `sh -c 'kill -9 $$'; exit $?`]) {
      box.set({ gate });
      const run = await box.run();
      assert.equal(standing(run), 'waiting:unrecorded 1/4 e0 #1');
      assert.deepEqual([run.gate, episodeOf(run).boundary], [null, null]);
    }
  });

  test('a failed fetch is waited out, and keeps a password out of the record', async (t) => {
    const box = new Sandbox(t);
    box.sh('git remote set-url origin "file://me:hunter2@$BOX/away"');
    await assert.rejects(box.run(), { code: 'network', kind: 'later' });
    assert.equal(standing(await box.run({ base: 'main' })), 'waiting:network 0/4 e0 #0');
    assert.doesNotMatch(box.read(box.recordPath), /hunter2/);
    box.sh('git remote set-url origin "$BOX/origin"');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });

  test('a full disk is an outage wherever it is met, and the operation stays pending', async (t) => {
    const box = new Sandbox(t);
    const real = box.system();
    const failure = {
      end: 'exited',
      exitCode: 1,
      stdout: '',
      stderr: 'fatal: write error: No space left on device',
    };
    const run = (where, args, options) =>
      args.includes('rebase') ? failure : real.git.run(where, args, options);
    assert.equal(
      standing(await box.run({}, { ...real, git: { ...real.git, run } })),
      'waiting:no_space 1/4 e0 #1',
    );
    assert.equal(box.record.base_sync_recovery.operations[0].finished, false);

    const fullAt = (pattern) =>
      mortal(real, (step) => {
        if (pattern.test(step)) throw Object.assign(new Error('disk full'), { code: 'ENOSPC' });
      });
    await assert.rejects(box.run({}, fullAt(/run\.json/)), { code: 'no_space', kind: 'later' });
    assert.equal(standing(await box.run({}, fullAt(/gate\.log/))), 'waiting:no_space 1/4 e0 #1');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });

  test("a lock that stays held, ours or Git's, is an outage", async (t) => {
    const box = new Sandbox(t);
    const system = hurried(box.system());
    await new Locks(system).with(repositoryLock(system.disk, box.repository), async () =>
      assert.equal(standing(await box.run({}, system)), 'waiting:lock_timeout 0/4 e0 #0'),
    );
    box.write('work/.git/index.lock');
    const run = await box.run({}, system);
    assert.equal(standing(run), 'waiting:lock_timeout 1/4 e0 #1');
    assert.match(run.resource_block.detail, /index\.lock/);
    box.sh('rm .git/index.lock');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });
});
