// What pi and OMP, which load our extension, are shown to do besides.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { assertUntouched, testLife } from './common.ts';
import { assemble, ID, isRunning } from './crew.ts';

/** A user's extension whose handler of one event never returns. */
const hangingOn = (event) => `export default (agent) => agent.on('${event}', () => new Promise(() => {}));`;

export function testExtension(agent, harness = agent) {
  testLife(agent, {
    harness,
    flags: ['--model', 'scripted/m2', '--effort', 'high'],
    chosen: /"model":"m2".*"reasoning_effort":"high"/,
    // A loaded machine can take longer over the turn's start than a send waits.
    receipt: ['received', 'queued'],
    wedge: (crew) => crew.wedge('block'),
  });

  test(`${agent} is left alone when its turn comes late, and while its model never answers`, async (t) => {
    const crew = await assemble(t, [agent]);
    await crew.spawn(harness, '');
    await crew.untilTurnEnds();
    const { pid } = crew;

    await t.test('a late turn cancels the incident', async () => {
      crew.configure('auto-recovery', 'observe');
      await crew.wedge('block');
      assert.equal((await crew.send('run: true')).ring.receipt, 'queued');
      crew.watch();
      await crew.until(async () => (await crew.status()).reason === 'observe-only');
      await crew.wedge('');
      await crew.untilHandled();
      crew.configure('auto-recovery', 'on');
      await crew.untilDisposition('cancelled');
      await assertUntouched(crew, pid);
    });

    await t.test('the doorbell gets past an input handler that swallows what is typed', async () => {
      await crew.wedge('swallow');
      await crew.send('run: true');
      await crew.untilHandled('002.msg');
      await assertUntouched(crew, pid);
    });

    await t.test('a turn that hangs on the model is no wedge', async () => {
      await crew.holdTurn('run: true');
      const { stdout } = await crew.run('fm-task-inbox', ['ring', ID, '--json']);
      assert.equal(JSON.parse(stdout).outcome, 'rang');
      // Longer than the whole ladder.
      await setTimeout(6000);
      await crew.control('recover');
      assert.ok(crew.isBusy);
      await assertUntouched(crew, pid);
    });
  });
}

export function testHungHandler(agent, event) {
  test(`${agent} goes on reporting its turns after another extension has hung ${event}`, async (t) => {
    const crew = await assemble(t, [agent]);
    crew.write(`${crew.env.HOME}/.${agent}/agent/extensions/hang.ts`, hangingOn(event));
    await crew.spawn(agent, '');
    await crew.untilTurnEnds();
    const { pid } = crew;
    const turnEnd = () => statSync(crew.state('turn-ended'), { throwIfNoEntry: false })?.mtimeMs;
    const firstEnd = turnEnd();
    await crew.send('run: true');
    await crew.untilHandled();
    await crew.until(() => turnEnd() !== firstEnd);

    crew.model.silent = true;
    await crew.send('run: true');
    await crew.until(() => crew.model.held > 0);
    crew.watch();
    // Longer than the whole ladder.
    await setTimeout(8000);
    await crew.control('recover');
    assert.deepEqual([crew.isBusy, isRunning(pid), (await crew.status()).budget.used], [true, true, 0]);
  });
}
