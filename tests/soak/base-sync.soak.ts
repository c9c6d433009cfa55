// Real SIGKILLs at random moments. FM_SOAK_KILLS and FM_SOAK_SEED change how many, and which.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { descendantsOf } from '../../lib/system/processes.ts';
import { assertFinished, eventfulSandbox } from '../support/base-sync.ts';
import { start, until } from '../support/processes.ts';
import { BIN } from '../support/scratch.ts';

const KILLS = Number(process.env.FM_SOAK_KILLS ?? 200);
const SEED = Number(process.env.FM_SOAK_SEED ?? 1);

test(`base-recovery: after each of ${KILLS} random kills, the next run finishes`, async (t) => {
  const box = eventfulSandbox(t);
  box.sh('mkdir pristine; cp -a home origin work pristine', box.directory);
  const { processes } = box.system();
  const run = () =>
    start(t, process.execPath, [`${BIN}/fm-base-sync`, 'run'], { cwd: box.work, env: box.env });
  const permille = fc.sample(fc.noBias(fc.nat(999)), { seed: SEED, numRuns: KILLS * 10 }).values();
  const tally = { kills: 0, wholeTrees: 0, staleGitLocks: 0 };
  let duration = 1000;

  while (tally.kills < KILLS) {
    box.sh('rm -rf home origin work; cp -a pristine/* .', box.directory);
    const [began, victim] = [Date.now(), run()];
    const delay = (duration * permille.next().value) / 1000;
    const endedFirst = await Promise.race([victim.ended.then(() => true), setTimeout(delay, false)]);
    // The window widens until a pass outruns it, so that it follows the machine's load.
    duration = endedFirst ? Date.now() - began : duration * 1.03;
    const wholeTree = !endedFirst && tally.kills % 2 === 1;
    if (wholeTree) await killTree(processes, victim.pid);
    else victim.kill('SIGKILL');
    if ((await victim.ended) !== 'SIGKILL') continue;
    tally.kills++;

    if (wholeTree) {
      tally.wholeTrees++;
      // A killed Git leaves its locks, and no tool can prove them stale. A person is told to remove them.
      const locks = `find work/.git origin/.git \\( -name fm -o -name worktrees \\) -prune -o -name '*.lock' -print`;
      if (box.sh(`${locks} -exec rm {} +`, box.directory) !== '') tally.staleGitLocks++;
    }
    const next = run();
    assert.equal(await next.ended, 0, `kill ${tally.kills}, after ${delay} ms: ${next.text()}`);
    assertFinished(box);
  }
  t.diagnostic(JSON.stringify(tally));
});

/** As a power cut would: Git dies in the middle of its step too. All are stopped first, so none gets away. */
async function killTree(processes, root) {
  const stopped = new Set();
  await until(() => {
    const tree = [root, ...descendantsOf(processes.list(), [root]).map(({ pid }) => pid)];
    const fresh = tree.filter((pid) => !stopped.has(pid));
    for (const pid of fresh) {
      processes.signal(pid, 'SIGSTOP');
      stopped.add(pid);
    }
    return fresh.length === 0;
  });
  for (const pid of stopped) processes.signal(pid, 'SIGKILL');
}
