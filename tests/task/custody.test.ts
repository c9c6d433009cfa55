import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { probeNoHold, reservationFile, withCustody } from '../../lib/task/custody.ts';
import { taskPath } from '../../lib/task/paths.ts';
import { rivalOf } from '../support/custody.ts';
import { sleeper } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

const REQUEST = { id: 'one', purpose: 'a sync', waitMs: 0 };
const RESERVATION = { version: 1, tx: 'tx1' };

test('custody is of one task, keeps a rival out, and ends with the work even if that fails', async (t) => {
  const context = scratchContext(t);
  const work = async () => {
    assert.match(probeNoHold(context, 'one').reason, /^a sync holds task one/);
    await assert.rejects(withCustody(rivalOf(context), REQUEST, assert.fail), { kind: 'later' });
    await withCustody(rivalOf(context), { ...REQUEST, id: 'two' }, async () => {});
    throw new Error('the work failed');
  };
  await assert.rejects(withCustody(context, REQUEST, work), /the work failed/);
  assert.equal(probeNoHold(context, 'one').answer, 'yes');
});

test('a tool waits for an open relaunch, and goes ahead when that ends', async (t) => {
  const context = scratchContext(t);
  const reservation = reservationFile(context, 'one');
  reservation.write(RESERVATION);
  const busy = { code: 'custody-busy', message: /fm-control one recover/ };
  await assert.rejects(withCustody(context, REQUEST, assert.fail), busy);
  const waiting = { ...context, clock: { ...context.clock, sleep: async () => reservation.remove() } };
  assert.equal(await withCustody(waiting, { ...REQUEST, waitMs: 60_000 }, async () => 'ran'), 'ran');
});

test('a tool gives way to a relaunch that reserved while the hold was being written', async (t) => {
  const context = scratchContext(t);
  const replace = (...call) => {
    reservationFile(context, 'one').write(RESERVATION);
    assert.equal(probeNoHold(context, 'one').answer, 'yes');
    context.disk.replace(...call);
  };
  const raced = { ...context, disk: { ...context.disk, replace } };
  await assert.rejects(withCustody(raced, REQUEST, assert.fail), { code: 'custody-busy' });
  assert.equal(probeNoHold(context, 'one').answer, 'yes');
});

test("a killed tool's custody lasts as long as the process that it started", async (t) => {
  const context = scratchContext(t);
  const [tool, child] = [sleeper(t), sleeper(t)];
  const asTool = rivalOf({ ...context, processes: { ...context.processes, self: tool.pid } });
  await new Promise((tracked) =>
    withCustody(asTool, REQUEST, (track) => new Promise(() => tracked(track(child.pid)))),
  );
  for (const each of [tool, child]) {
    assert.equal(probeNoHold(context, 'one').code, 'custody-held');
    await assert.rejects(withCustody(context, REQUEST, assert.fail), { kind: 'later' });
    each.kill('SIGKILL');
    await each.ended;
  }
  assert.equal(await withCustody(context, REQUEST, async () => 'ran'), 'ran');
});

test('a damaged hold is not taken for a free task', async (t) => {
  const context = scratchContext(t);
  await withCustody(context, REQUEST, async () => {});
  writeFileSync(taskPath(context.home, 'one', 'recovery', 'hold.json'), '{');
  assert.throws(() => probeNoHold(context, 'one'), { code: 'record-damaged' });
  await assert.rejects(withCustody(context, REQUEST, assert.fail), { code: 'record-damaged' });
});
