import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { assertFinished, eventfulSandbox } from '../support/base-sync.ts';
import { mortal } from '../support/mortal.ts';

const CHANGES_GIT = /^git (fetch|worktree|rebase|update-|commit |read-tree|push)/;
// Locks, holds and the wake queue have crash tests of their own.
const CHANGES_RUN = /^(sh |disk\.\w+ .*(run\.json|\.log|\.msg|\.wake-queue|scratch\/[^/]+)$)/;

describe('base-recovery: crashes', () => {
  test('killed before or after any write or Git step, the next run finishes and counts each once', async (t) => {
    const box = eventfulSandbox(t);
    // What a kill leaves is what is on disk at that moment, so one pass can stand for all of them.
    const steps = [];
    const snapshot = (step) =>
      box.sh(
        `mkdir -p kills/${steps.push(step)}; cp -a home origin work kills/${steps.length}`,
        box.directory,
      );
    await box.run(
      {},
      mortal(
        box.system(),
        (step) => void ((CHANGES_GIT.test(step) || CHANGES_RUN.test(step)) && snapshot(step)),
      ),
    );
    snapshot('the end');
    assertFinished(box);
    assert.ok(steps.length > 50, `only ${steps.length} steps were seen`);

    for (const [index, step] of steps.entries()) {
      box.sh(`rm -rf home origin work; mv kills/${index + 1}/* .`, box.directory);
      await t.test(
        `before ${step
          .split('\n')[0]
          .replaceAll(box.directory, '')
          .replace(/[0-9a-f]{40,}/g, '…')}`,
        async () => {
          await box.run();
          assertFinished(box);
        },
      );
    }
  });
});
