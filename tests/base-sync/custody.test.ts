import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { applyBusy, armBusy } from '../../lib/agents/busy-record.ts';
import { nextAction, summarize } from '../../lib/base-sync/report.ts';
import { identify } from '../../lib/custody/identity.ts';
import { listPending } from '../../lib/inbox/records.ts';
import { sendInstruction } from '../../lib/inbox/send.ts';
import { probeNoHold, reservationFile } from '../../lib/task/custody.ts';
import { openHome } from '../../lib/task/home.ts';
import { loadTask } from '../../lib/task/task.ts';
import { readWakes } from '../../lib/task/wake-queue.ts';
import { updateWorkerRecord } from '../../lib/worker/record.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { hurried } from '../support/mortal.ts';
import { sleeper, start, until } from '../support/processes.ts';
import { BIN } from '../support/scratch.ts';

const WAIT_TO_BE_LET_GO = 'touch "$BOX/began"; while [ -e "$BOX/hold" ]; do sleep 0.05; done';

function taskSandbox(t, settings = {}) {
  const box = new Sandbox(t, settings);
  box.addTask();
  return { box, context: openHome(box.system()) };
}

async function startHeldPass(t, box) {
  box.write('hold');
  const driver = start(t, process.execPath, [`${BIN}/fm-base-sync`, 'run'], { cwd: box.work, env: box.env });
  await until(() => box.read('began') !== undefined && box.record.driver.children.length > 0);
  return driver;
}

async function setWorker(context, pid, state) {
  updateWorkerRecord(context, loadTask(context, 'one'), { agent: identify(context.processes, pid) });
  await armBusy(context, 'one', 'g1');
  if (state) await applyBusy(context, 'one', 'g1', { state, source: 'claude-hook', event: 'test' });
}

describe('base-recovery: custody', () => {
  test('a pass holds its task, and after a kill so does the gate that it left running', async (t) => {
    const { box, context } = taskSandbox(t, { gate: WAIT_TO_BE_LET_GO });
    const driver = await startHeldPass(t, box);
    const system = hurried(box.system());
    await until(() =>
      box.read('home/state/one.recovery/hold.json').includes(`"pid":${box.record.driver.children[0].pid},`),
    );
    assert.match(probeNoHold(context, 'one').reason, /fm-base-sync run holds task one/);
    await assert.rejects(box.run({}, system), { code: 'lock-busy' });

    driver.kill('SIGKILL');
    await driver.ended;
    const before = box.read(box.recordPath);
    assert.equal(probeNoHold(context, 'one').answer, 'no');
    await assert.rejects(box.run({}, system), { code: 'custody-busy' });
    await assert.rejects(box.ownerResume(system), { code: 'custody-busy' });
    assert.equal(box.read(box.recordPath), before);
    box.sh('rm "$BOX/hold"');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });

  test("a killed pass's descendant keeps writers out, even one that left its process group", async (t) => {
    const detach = `${process.execPath} -e 'child_process.spawn("sh", ["-c", process.argv[1]], {detached: true, stdio: "ignore"}).unref()'`;
    const box = new Sandbox(t, {
      gate: SHELL.once(
        'escaped',
        `${detach} '${WAIT_TO_BE_LET_GO}'; while [ -e "$BOX/hold" ]; do sleep 0.05; done`,
      ),
    });
    const driver = await startHeldPass(t, box);
    const [gate] = box.record.driver.children;
    driver.kill('SIGKILL');
    await driver.ended;
    await assert.rejects(box.run({}, hurried(box.system())), { code: 'driver-alive' });
    process.kill(-gate.pid, 'SIGKILL');
    await assert.rejects(box.ownerResume(hurried(box.system())), { code: 'driver-alive' });
    box.sh('rm "$BOX/hold"');
    assert.deepEqual(
      (await box.run()).passes.map(({ end }) => end),
      ['unrecorded', 'recorded'],
    );
  });

  test('an interrupted pass takes its gate with it', async (t) => {
    const box = new Sandbox(t, { gate: WAIT_TO_BE_LET_GO });
    const driver = await startHeldPass(t, box);
    driver.kill('SIGINT');
    assert.equal(await driver.ended, 'SIGINT');
    box.set({ gate: 'true' });
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });

  test("a relaunch's reservation keeps a pass out, even one started without FM_HOME", async (t) => {
    const { box, context } = taskSandbox(t, { gate: 'false' });
    await box.run();
    reservationFile(context, 'one').write({ version: 1, tx: 'open' });
    const homeless = hurried(box.system({ FM_HOME: undefined }));
    await assert.rejects(box.run({}, homeless), { code: 'custody-busy', message: /being relaunched/ });
    reservationFile(context, 'one').remove();
    assert.equal((await box.run({}, homeless)).task, 'one');
  });

  test('files are not changed under a worker that may be in a turn, unless it is the caller', async (t) => {
    const { box, context } = taskSandbox(t);
    const { head } = box;
    const worker = sleeper(t);
    for (const state of [undefined, 'busy']) {
      await setWorker(context, worker.pid, state);
      await assert.rejects(box.run(), { code: 'worker-busy', kind: 'later' });
      assert.deepEqual([standing(box.record), box.head], ['active 0/4 e0 #0', head]);
    }
    await setWorker(context, worker.pid, 'idle');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
    box.moveBase();
    await setWorker(context, process.ppid, 'busy');
    assert.equal((await box.run()).base_sync.attempts, 1);
  });

  test('a turn that starts during the rebase leaves it pending', async (t) => {
    const wake = `sed -i.bak s/state=idle/state=busy/ "$FM_HOME/state/one.busy-state"`;
    const { box, context } = taskSandbox(t, { fixer: `${SHELL.keepBoth}; ${wake}` });
    const head = box.conflict();
    const worker = sleeper(t);
    await setWorker(context, worker.pid, 'idle');
    await assert.rejects(box.run(), { code: 'worker-busy' });
    assert.equal(box.head, head);
    await setWorker(context, worker.pid, 'idle');
    assert.equal(standing(await box.run()), 'ready 1/4 e0 #1');
  });

  for (const [how, turn] of [
    ['is in a turn', 's/state=idle/state=busy/'],
    ['has had a whole turn', 's/seq=/seq=9/'],
  ]) {
    test(`nothing is committed for a fixer beside which the worker ${how}`, async (t) => {
      const fixer = `echo fix >> one; echo unfinished >> two; sed -i.bak ${turn} "$FM_HOME/state/one.busy-state"`;
      const { box, context } = taskSandbox(t, { gate: 'grep -q fix one', fixer, push: true });
      await setWorker(context, sleeper(t).pid, 'idle');
      assert.match((await box.run()).base_sync_recovery.stop.detail, /worker took a turn/);
      assert.deepEqual([box.subjects, box.sh('git diff --name-only')], [['Add one', 'Add two'], 'one\ntwo']);
    });
  }

  test('no worker widens a budget, by its variable or by its descent', async (t) => {
    const { box, context } = taskSandbox(t);
    const stopped = await box.exhaust();
    const isRefused = async (system) => {
      const verbs = [
        () => box.recover({ system }),
        () => box.ownerResume(system),
        () => box.grant('gate', {}, system),
        () => box.abandon(box.head, system),
      ];
      for (const verb of verbs) await assert.rejects(verb(), { code: 'not-the-owner' });
      box.sh('git switch -qC detour');
      await assert.rejects(box.run({ replace: true }, system), { code: 'not-the-owner' });
      box.sh('git switch -q topic');
      assert.deepEqual(box.record, stopped);
    };
    await isRefused(box.system({ FM_TASK_ID: 'another' }));
    await setWorker(context, process.ppid, 'busy');
    await isRefused(box.system({ FM_HOME: undefined }));
  });

  test('each boundary and stop is one wake, and a rebase is news for the next instruction', async (t) => {
    const { box, context } = taskSandbox(t, { gate: 'exit 75' });
    const { head } = box;
    const waiting = await box.run();
    await box.run();
    box.set({ gate: 'false' });
    const stopped = await box.run();
    await box.run();
    assert.deepEqual(
      readWakes(context).map(({ payload }) => payload),
      [
        `check: base-sync one waiting (exit_75): ${summarize(waiting)} ${nextAction(waiting)}`,
        `check: base-sync one stopped (verification): ${summarize(stopped)} ${nextAction(stopped)}`,
      ],
    );
    assert.deepEqual(listPending(context, 'one'), []);
    for (const body of ['First.', 'Second.'])
      await sendInstruction(context, loadTask(context, 'one'), { body, quiet: true });
    const [first, second] = ['001', '002'].map((seq) => box.read(`home/state/one.inbox/${seq}.msg`));
    assert.match(first, new RegExp(`^notice=.* from ${head} to ${box.head}.*\n--\nFirst.$`, 'm'));
    assert.doesNotMatch(second, /notice/);
  });
});
