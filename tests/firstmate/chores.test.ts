import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { observeChores, observeInactiveOutcomes } from '../../lib/firstmate/watch/chores.ts';
import { archiveLeftovers } from '../../lib/lifecycle/spawn/leftovers.ts';
import { findArchive } from '../../lib/task/archive.ts';
import { controlLock, metaLock, spawnLock } from '../../lib/task/locks.ts';
import { acknowledgeWakes, readWakes } from '../../lib/task/wake-queue.ts';
import { openWatch } from '../../lib/watch/run.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { epochAgo, scratchWatch } from '../support/watch.ts';

const round = (home) => home.reasons(observeChores(home.watch, home.fleet()));
const logCall = (name) => `echo "${name} $*" >>"$FM_STATE_OVERRIDE/.calls"`;

test("a checkout's scripts are called only when they have work", async (t) => {
  const siblings = {
    'fm-busy-lib.sh': '',
    'fm-pending-reply-lib.sh': `fm_pending_reply_tick() { shift; ${logCall('tick')}; }`,
    'fm-procevent.sh': `${logCall('procevent')}`,
    'fm-procevent-remote-reply.sh': logCall('remote'),
    'fm-idle-sleep.sh': 'printf "check: sleep refused\\nmore\\n"',
  };
  const home = await scratchWatch(t, { lineage: 'dnth', siblings });
  assert.deepEqual(await round(home), []);
  assert.ok(!home.has('.calls'));
  home.write('pending-replies/abc');
  home.write('procevent/source');
  home.addTask('far', { kind: 'secondmate', remote_host: 'far' });
  home.switchOn('idle-sleep');
  assert.deepEqual(await round(home), ['check: sleep refused']);
  assert.equal(home.read('.calls'), 'tick \nremote ensure-armed\nprocevent reconcile\n');
});

test('the scan for inactive outcomes starts only when a task is inactive, and once an interval', async (t) => {
  const home = await scratchWatch(t, {
    lineage: 'upstream',
    siblings: { 'fm-inactive-reconcile.sh': 'echo found' },
  });
  const scan = () => home.reasons(observeInactiveOutcomes(home.watch));
  assert.deepEqual(await scan(), []);
  home.addTask('a');
  const files = ['a.status', 'a.turn-ended', 'a.meta'];
  for (const name of files.slice(0, 2)) home.write(name);
  for (const name of files) {
    home.backdate(1000, ...files);
    home.backdate(800, name);
    assert.deepEqual(await scan(), [], name);
  }
  home.backdate(1000, ...files);
  assert.deepEqual(await scan(), ['check: inactive-outcome']);
  home.write('.inactive-outcome-reconcile');
  assert.deepEqual(await scan(), []);
});

test('a failed check migration keeps the watcher from starting', async (t) => {
  const home = await scratchWatch(t, {
    lineage: 'upstream',
    siblings: { 'fm-pr-check-migrate.sh': 'exit 1' },
  });
  home.write('a.check.sh');
  await assert.rejects(openWatch(home.watch, home.watch), { code: 'check-migration-blocked' });
});

test("dnth's watcher does not start from a worker's environment", async (t) => {
  await assert.rejects(scratchWatch(t, { lineage: 'dnth', env: { FM_TASK_ID: 'a' } }), /FM_TASK_ID=a/);
});

test('an overdue decision comes back at doubling intervals', async (t) => {
  const opened = epochAgo(2000);
  const rows = ['default', 'pending-reply-1', 'api'].map(
    (key) => `${key}\\tneeds-decision\\t${opened}\\tnote\\n`,
  );
  const siblings = {
    'fm-classify-lib.sh': `status_open_decisions_incremental() { printf '${rows.join('')}'; }`,
    'fm-parent-channel-lib.sh': '',
  };
  const home = await scratchWatch(t, { lineage: 'dnth', siblings });
  home.addTask('a');
  home.say('a', 'needs-decision [key=api]: which?');
  assert.deepEqual(await round(home), []);
  home.switchOn('open-decision-reminders');
  assert.match((await round(home)).join(), /^check: open decision overdue: a key=api age=200\ds$/);
  assert.deepEqual(await round(home), []);
  home.write('.open-decision-reminders', `a\tapi\t${opened}\t${epochAgo(1801)}\t1800\n`);
  assert.equal((await round(home)).length, 1);
  assert.match(home.read('.open-decision-reminders'), /\t3600\n$/);
});

test('wakes that the main supervisor leaves undrained sound one alarm, unless a branch has them', async (t) => {
  const siblings = { 'fm-wedge-alarm-lib.sh': `wedge_alarm_notify() { ${logCall('alarm')}; }` };
  const home = await scratchWatch(t, { lineage: 'dnth', siblings });
  home.write('.wake-queue', `${epochAgo(400)}\t7\tcheck\tk\tcheck: x\n`);
  const identity = home.watch.processes.lockIdentity(process.pid);
  home.write('.branch-eligible-owner', `fm-branch-eligible-owner-v1\n${process.pid}\n${identity}\ng\n`);
  home.write('.branch-eligible-rows', '7\n');
  await round(home);
  assert.ok(!home.has('.calls'));
  home.write('.branch-eligible-rows', '8\n');
  assert.deepEqual([...(await round(home)), ...(await round(home))], []);
  assert.match(home.read('.calls'), /^alarm main-owned wake row seq 7 undelivered for 40\ds - see .*\n$/);
  await acknowledgeWakes(home.watch, ({ seq }) => seq <= 7);
  await round(home);
  assert.ok(!home.has('.main-wake-undelivered'));
});

test('a secondmate whose queue does not move is reported once, and never during a turn', async (t) => {
  const home = await scratchWatch(t, { lineage: 'dnth' });
  home.addTask('m', { kind: 'secondmate', home: home.path('../mate') });
  home.write('../mate/.fm-secondmate-home', 'm\n');
  home.write('../mate/state/.wake-queue', '100\t4\tsignal\tx.status\tsignal: x\n');
  assert.deepEqual(await round(home), []);
  home.write('.secondmate-wake-progress-m', `${epochAgo(200)}\t100-4\n`);
  home.turn('m', 'busy');
  assert.deepEqual(await round(home), []);
  home.turn('m', 'idle');
  assert.match((await round(home)).join(), /^check: secondmate wake-loop stalled: mate=m row=4 idle=20\ds$/);
  assert.deepEqual(await round(home), []);
  home.write('../mate/state/.wake-queue');
  await round(home);
  assert.ok(!home.has('.secondmate-wake-stall-receipts/m'));
});

test('a pull request without a no-mistakes run is reported once', async (t) => {
  const tools = scratchDirectory(t);
  const home = await scratchWatch(t, {
    lineage: 'dnth',
    env: { PATH: `${tools}:/usr/bin:/bin`, FM_CHECK_INTERVAL: '0' },
  });
  const tool = (name, text) =>
    home.watch.disk.replace(`${tools}/${name}`, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  home.addTask('a', { mode: 'no-mistakes' });
  execFileSync('git', ['init', '-q', '-b', 'fm/a', home.path('../a')], { env: home.watch.env });
  tool('gh', 'printf "9\\thttps://forge.invalid/9\\n"');
  tool('no-mistakes', 'echo daemon is down; exit 1');
  assert.deepEqual(await round(home), []);
  tool('no-mistakes', 'echo "runs_on_current_branch: 0"');
  assert.match(
    (await round(home)).join(),
    /task a has open PR https:\/\/forge.invalid\/9 but no No-Mistakes run on fm\/a/,
  );
  assert.deepEqual(await round(home), []);
  tool('no-mistakes', 'echo "runs_on_current_branch: 1"');
  await round(home);
  assert.ok(!home.has('.nm-pr-unguarded-a'));
});

test('an overdue bridge request is queued under its slug', async (t) => {
  const siblings = {
    'fm-ext-lib.sh': 'fm_ext_watch_shim_converge() { echo armed; }',
    'fm-ext-overdue-lib.sh': 'fm_ext_overdue_ring() { echo "ext-request-overdue q1 age=9m"; }',
  };
  const home = await scratchWatch(t, { lineage: 'dnth', siblings });
  home.switchOn('ext-bridge');
  assert.deepEqual(await round(home), ['check: ext-request-overdue q1 age=9m']);
  assert.equal(readWakes(home.watch)[0].key, 'ext-request-overdue:q1');
});

test('our files of a task that was torn down are archived, and those of a live one are not', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream' });
  const files = ['launch/worker.json', 'recovery/ledger.json', 'exited', 'inbox/001.msg'];
  for (const id of ['a', 'a.b']) for (const name of files) home.write(`${id}.${name}`);
  home.addTask('a.b');
  assert.deepEqual(await round(home), []);
  const archive = findArchive(home.watch, 'a');
  for (const name of files)
    assert.ok(
      !home.has(`a.${name}`) && home.watch.disk.stat(`${archive}/${name}`) && home.has(`a.b.${name}`),
    );
  // With nothing to archive it needs no disk.
  await archiveLeftovers({ home: home.watch.home }, home.fleet().names);
});

test('nothing is archived from under a spawn, a teardown or a record that is newer than the listing', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream' });
  const { watch } = home;
  home.write('a.launch/worker.json');
  const { names } = home.fleet();
  for (const lock of [spawnLock, controlLock, metaLock]) {
    const held = await watch.locks.branch().acquire(lock(watch.home, 'a'));
    await archiveLeftovers(watch, names);
    held.release();
  }
  home.addTask('a');
  await archiveLeftovers(watch, names);
  assert.ok(home.has('a.launch/worker.json'));
});
