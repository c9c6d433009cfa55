import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runInForeground } from '../../lib/system/foreground.ts';
import { probeNoHold, reservationFile } from '../../lib/task/custody.ts';
import { scratchTask } from '../support/custody.ts';
import { start, until } from '../support/processes.ts';
import { BIN } from '../support/scratch.ts';

function setUp(t) {
  const { context, attempt } = scratchTask(t);
  const { cwd, env } = context;
  const program = join(BIN, 'fm-custody');
  return {
    context,
    hold: (...args) => attempt(cwd, program, 'hold', ...args),
    begin: (script) => start(t, program, ['hold', 'one', '--', 'sh', '-c', script], { cwd, env }),
    isHeld: () => probeNoHold(context, 'one').answer === 'no',
  };
}

test('the command has our streams and custody, and its exit code is ours', async (t) => {
  const { begin, isHeld } = setUp(t);
  const holder = begin('echo ready >&2; read -r line; printf "\\033%s" "$line"; exit 7');
  await until(holder.text);
  assert.ok(isHeld());
  holder.stdin.write('typed\n');
  assert.equal(await holder.ended, 7);
  await until(() => holder.text() === 'ready\n\x1btyped');
  assert.ok(!isHeld());
});

test('arguments reach the command as they are, and failures have the codes of a shell', (t) => {
  const { hold, isHeld } = setUp(t);
  const words = ['--json', '--help', '', '$(false) ; *', '--', 'é'];
  assert.equal(hold('one', '--', 'printf', '%s|', ...words).stdout, `${words.join('|')}|`);
  assert.equal(hold('one', '--json', '--', 'false').stdout, '{"task":"one","exit_code":1}\n');
  assert.equal(hold('one', '--', 'no-such-command').status, 127);
  assert.equal(hold('one', '--', 'sh', '-c', 'kill -KILL $$').status, 137);
  assert.equal(hold('one', '--').status, 2);
  const { status, stdout } = hold('absent', '--', 'echo', '--json');
  assert.deepEqual([status, stdout, isHeld()], [3, '', false]);
});

test('signals go to the command, which decides when custody ends', async (t) => {
  const { begin, isHeld } = setUp(t);
  const traps = ['HUP', 'INT', 'QUIT', 'USR1', 'USR2'].map((name) => `trap 'echo ${name}' ${name}`);
  const holder = begin(`${traps.join(';')}; echo ready; while :; do sleep 0.02; done`);
  await until(holder.text);
  for (const name of ['HUP', 'INT', 'QUIT', 'USR1', 'USR2']) {
    holder.kill(`SIG${name}`);
    await until(() => holder.text().endsWith(`${name}\n`));
    assert.ok(isHeld());
  }
  holder.kill('SIGTERM');
  assert.deepEqual([await holder.ended, isHeld()], [143, false]);
});

test('custody outlives a killed `hold` for as long as the command lives', async (t) => {
  const { context, hold, begin, isHeld } = setUp(t);
  const holder = begin('echo ready; until [ -e go ]; do sleep 0.02; done');
  await until(holder.text);
  assert.equal(hold('one', '--wait', '0', '--', 'true').status, 75);
  holder.kill('SIGKILL');
  await holder.ended;
  assert.ok(isHeld());
  const { status, stderr } = hold('one', '--wait', '0', '--', 'true');
  assert.deepEqual([status, /fm-custody hold \(sh\) holds task one/.test(stderr)], [75, true]);
  context.disk.touch(join(context.cwd, 'go'));
  assert.equal(hold('one', '--', 'true').status, 0);
});

test('a command does not start during a relaunch, nor if it could not be recorded', async (t) => {
  const { context, hold } = setUp(t);
  reservationFile(context, 'one').write({ version: 1, tx: 'tx1' });
  assert.equal(hold('one', '--wait', '0', '--', 'touch', 'ran').status, 75);
  let child;
  const failing = runInForeground(context, ['touch', 'ran'], (pid) => {
    child = pid;
    throw new Error('disk full');
  });
  await assert.rejects(failing, /disk full/);
  await until(() => context.processes.get(child) === undefined);
  assert.ok(!existsSync(join(context.cwd, 'ran')));
});

test('holders of one task take turns', async (t) => {
  const { begin } = setUp(t);
  const holders = Array.from({ length: 5 }, () => begin('mkdir inside && sleep 0.05 && rmdir inside'));
  assert.deepEqual(await Promise.all(holders.map(({ ended }) => ended)), [0, 0, 0, 0, 0]);
});
