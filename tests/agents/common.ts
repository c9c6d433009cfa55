// What every agent is shown to do. `agent` is the installed CLI, and `harness` its row.

import assert from 'node:assert/strict';
import { chmodSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { acceptCheckout } from '../support/checkout.ts';
import { assemble, ID, isRunning } from './crew.ts';
import { hold } from './model.ts';
import { assertRecovers, assertTakenOver, spawnWithWork } from './work.ts';

/** `flags` choose the model m2 and an effort, and `chosen` matches a request that was made with them. */
export function testLife(agent, { harness = agent, flags, chosen, receipt, wedge, cancel = 'unconfirmed' }) {
  test(`${agent} is spawned, instructed, interrupted, relaunched and ended`, async (t) => {
    const crew = await assemble(t, [agent]);
    const before = await spawnWithWork(crew, harness, ...flags);
    assert.match(JSON.stringify(crew.model.requests[0].body), chosen);

    const { ring } = await crew.send('run: echo one >one.txt');
    assert.notEqual(ring.outcome, 'skipped', ring.detail);
    assert.ok(receipt.includes(ring.receipt), ring.detail);
    await crew.untilHandled();
    assert.equal(await crew.sh('cat one.txt'), 'one');

    await crew.holdTurn('run: echo two >two.txt');
    assert.match((await crew.control('interrupt')).stdout, new RegExp(` cancel=${cancel}$`));
    await crew.untilTurnEnds();
    crew.model.silent = false;
    assert.deepEqual([isRunning(before.agent), (await crew.status()).pending], [true, ['002.msg']]);

    await crew.control('relaunch', '--note', 'Carry on.');
    await crew.untilHandled('002.msg');
    await assertTakenOver(crew, before);
    assert.equal(await crew.sh('cat two.txt'), 'two');

    await crew.control('exit');
    assert.equal(isRunning(crew.pid), false);
    assert.equal(
      crew.read(crew.state('exited')),
      `${crew.meta('spawn_gen')} 0\n`,
      'it took its exit command',
    );
    assert.equal(
      await crew.sh('git ls-files --others | xargs'),
      'one.txt ticks.log two.txt untracked.bin',
      'nothing of ours is in the worktree',
    );
  });

  test(`${agent} is recovered from a wedge, with its work kept and its detached job ended`, async (t) => {
    const crew = await assemble(t, [agent]);
    const before = await spawnWithWork(crew, harness);
    await wedge(crew);
    const ring = await assertRecovers(crew, before);
    assert.notEqual(ring.receipt, 'received');
  });
}

export function testDialog(agent, text, prepare = () => {}) {
  test(`${agent} in a dialog is reported with its text, and is neither typed into nor replaced`, async (t) => {
    const crew = await assemble(t, [agent], { trust: false });
    await prepare(crew);
    const { stderr } = await crew.spawn(agent, '');
    assert.match(stderr, /waits in a dialog/);
    assert.match(stderr, text);
    const { pid } = crew;
    assert.equal((await crew.send('run: true')).ring.outcome, 'skipped');
    crew.watch();
    await crew.until(() => text.test(crew.read(`${crew.env.FM_HOME}/state/.wake-queue`)));
    await crew.run('fm-control', [ID, 'recover']);
    assert.deepEqual([crew.pid, isRunning(pid), crew.model.requests], [pid, true, []]);
  });
}

export function testDraft(agent, prepare = () => {}) {
  test(`${agent} gets no doorbell on top of a person's draft`, async (t) => {
    const crew = await assemble(t, [agent]);
    await prepare(crew);
    // Longer than a pipe holds, since a hook is sent the prompt and never reads it.
    await crew.spawn(agent, 'Some background. '.repeat(5000));
    await crew.untilTurnEnds();
    await crew.keys('-l', 'half a thought');
    await crew.until(async () => (await crew.screen()).includes('half a thought'));
    assert.match((await crew.send('run: true')).ring.detail, /draft/);
    await crew.keys('C-u');
    crew.watch();
    await crew.untilHandled();
    assert.doesNotMatch(JSON.stringify(crew.model.requests), /half a thought/);
  });
}

/** For an agent that is read from its log, where the watcher stands in for the hook. */
export function testTurnEndWake(agent) {
  test(`${agent} wakes the supervisor once for the end of a turn`, async (t) => {
    const crew = await assemble(t, [agent]);
    await crew.spawn(agent, '');
    await crew.untilTurnEnds();
    const pass = async () => (await crew.run('fm-watch', ['--once'])).stdout;
    assert.match(await pass(), /^signal: .*\.turn-ended/);
    assert.doesNotMatch(await pass(), /signal:/);
  });
}

export const QUESTION = 'Which colour?';
export const OPTIONS = ['Red', 'Blue'].map((label) => ({ label, description: label }));

/** `error` is what it tells of a model's error, and `ask` a call of its tool for questions, if it has one. */
export function testActivity(
  agent,
  { harness = agent, error, ask, question = QUESTION, prepare = () => {} },
) {
  test(`${agent} shows its turns, model calls, errors, questions and session, and is rung after an error`, async (t) => {
    const crew = await assemble(t, [agent]);
    await prepare(crew);
    const startedMs = Date.now();
    const gate = hold(crew.model, ({ isTurn }) => isTurn);
    await crew.spawn(harness, '');
    await crew.until(() => gate.count > 0);
    const open = await crew.untilActivity(({ turn, model_called_at }) => turn === 'busy' && model_called_at);
    assert.ok(Date.parse(open.model_called_at) >= startedMs);
    assert.match(open.session.id, /^[\w-]{8,}$/);
    gate.release();
    const ended = await crew.untilActivity(({ turn, last_turn }) => turn === 'idle' && last_turn);
    assert.deepEqual([ended.last_turn.why, ended.question, ended.session], ['finished', null, open.session]);

    crew.model.before = () => 400;
    await crew.send('run: true');
    // A hook can tell of the error before the log tells of the call.
    const failed = await crew.untilActivity(
      ({ turn, last_turn, model_called_at }) =>
        turn === 'idle' && last_turn?.why === 'error' && model_called_at > open.model_called_at,
    );
    assert.equal(failed.last_turn.code, error.code);
    if (error.text !== null) assert.match(failed.last_turn.text, /a scripted failure/);
    const { pid } = crew;
    crew.model.before = () => undefined;
    crew.watch();
    await crew.untilHandled();
    await assertUntouched(crew, pid);
    if (ask === undefined) return;

    await crew.untilActivity(({ turn }) => turn === 'idle');
    crew.model.calls.push({ name: ask[0], input: ask[1] });
    await crew.send('run: true');
    // That it asks may show before what it asks.
    const asking = await crew.untilActivity((activity) => activity.question === question);
    assert.equal(asking.turn, 'busy');
  });
}

export async function assertUntouched(crew, pid) {
  assert.deepEqual([crew.pid, isRunning(pid), (await crew.status()).budget.used], [pid, true, 0]);
}

/** Leaves an instruction waiting under the watcher for longer than the whole ladder, then asks for a recovery. */
export async function assertSpared(crew) {
  const { pid } = crew;
  await crew.send('run: true');
  crew.watch();
  await setTimeout(8000);
  await crew.control('recover');
  await assertUntouched(crew, pid);
}

/** What waits gets handled, and so does one more instruction, whose doorbell goes out at once. */
export async function assertAnswers(crew) {
  const { pid } = crew;
  await crew.until(async () => {
    const { pending, turn } = await crew.status();
    return pending.length === 0 && turn === 'idle';
  });
  const { ring } = await crew.send('run: echo later >later.txt');
  assert.notEqual(ring.outcome, 'skipped', ring.detail);
  await crew.until(() => crew.read(join(crew.worktree, 'later.txt')));
  await assertUntouched(crew, pid);
}

export const SHIP = ['--mode', 'local-only', '--yolo', 'off'];

/** A checkout of the fork's lineage, with next to no scripts. */
export function inCheckout(t, crew) {
  const checkout = join(crew.root, 'checkout');
  crew.write(join(checkout, 'bin/fm-wake-lib.sh'), 'fm_wake_status_seen_commit() { :; }\n');
  crew.write(
    join(checkout, 'bin/fm-crew-state.sh'),
    '#!/bin/sh\necho "state: unknown · source: none · idle"\n',
  );
  chmodSync(join(checkout, 'bin/fm-crew-state.sh'), 0o755);
  symlinkSync(join(import.meta.dirname, '../support/treehouse.mjs'), join(crew.root, 'bin/treehouse'));
  acceptCheckout(checkout);
  crew.env.FM_CUSTODY_CHECKOUT = checkout;
  t.after(() => rmSync(`/tmp/fm-${ID}`, { recursive: true, force: true }));
  return checkout;
}

/** A suspended process keeps its screen, and reads nothing. */
export function suspend(pid) {
  process.kill(pid, 'SIGSTOP');
}
