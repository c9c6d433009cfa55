import assert from 'node:assert/strict';
import { test } from 'node:test';
import { describeFailure, outputOf } from '../../lib/system/programs.ts';
import { until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

const PATIENT = { timeoutMs: 60_000 };

const ways = {
  'a program': ({ programs }, text, options) =>
    programs.run('sh', ['-c', text], { onGroup: () => {}, ...PATIENT, ...options }),
  'shell text': ({ programs }, text, options) => programs.runShell(text, { ...PATIENT, ...options }),
};

const groupHasEnded = ({ processes }, group) =>
  until(() => processes.list().every((entry) => entry.group !== group || entry.state === 'zombie'));

for (const [way, run] of Object.entries(ways)) {
  test(`${way} gets its input and environment, and reports its output and exit code`, async (t) => {
    const context = scratchContext(t, { KEPT: 'é', DROPPED: 'x' });
    const options = { input: 'in\n', env: { ADDED: "'$(x)", DROPPED: undefined } };
    const outcome = await run(context, 'cat; echo "$KEPT $ADDED $DROPPED." >&2; exit 3', options);
    assert.deepEqual(outcome, { end: 'exited', exitCode: 3, stdout: 'in\n', stderr: "é '$(x) .\n" });
    assert.throws(() => outputOf('sh', outcome), { code: 'sh-failed', message: /^sh exited 3: é/ });
    assert.equal((await run(context, 'exit 0', { input: 'x'.repeat(2 ** 20) })).exitCode, 0);
  });

  test(`${way} that cannot start or is killed has no exit code, and throws nothing`, async (t) => {
    const context = scratchContext(t);
    const outcomes = [
      await run(context, 'true', { cwd: `${context.cwd}/absent` }),
      await run(context, 'echo \0'),
      await run(context, 'kill -KILL $$'),
    ];
    assert.deepEqual(
      outcomes.map(({ end, exitCode }) => `${end} ${exitCode}`),
      ['not-started undefined', 'not-started undefined', 'signalled undefined'],
    );
  });

  test(`${way} that hangs is ended with its whole group, even if it ignores TERM`, async (t) => {
    const context = scratchContext(t);
    const onGroup = t.mock.fn();
    const outcome = await run(context, 'trap "" TERM; sleep 600 & sleep 600', { timeoutMs: 200, onGroup });
    assert.equal(describeFailure('it', outcome), 'it did not answer in time');
    await groupHasEnded(context, onGroup.mock.calls[0].arguments[0]);
  });

  test(`${way} does not go on if its group could not be recorded`, async (t) => {
    const context = scratchContext(t);
    const onGroup = t.mock.fn(() => assert.fail('disk full'));
    await assert.rejects(run(context, 'sleep 600', { onGroup }), /disk full/);
    await groupHasEnded(context, onGroup.mock.calls[0].arguments[0]);
  });

  test(`${way} with a deadline of months is not ended at once`, async (t) => {
    assert.equal((await run(scratchContext(t), 'sleep 0.1', { timeoutMs: 1e10 })).end, 'exited');
  });
}

test('shell text takes what it left in the background with it', async (t) => {
  const context = scratchContext(t);
  const { exitCode, stdout } = await context.programs.runShell('sleep 600 & echo $$', PATIENT);
  assert.equal(exitCode, 0);
  await groupHasEnded(context, Number(stdout));
});

test('arguments are never shell text, and a missing program is named', async (t) => {
  const { programs } = scratchContext(t);
  assert.equal((await programs.run('printf', ['%s', '$(exit 1); *'], PATIENT)).stdout, '$(exit 1); *');
  assert.match(
    describeFailure('absent', await programs.run('absent', [], PATIENT)),
    /absent could not be started/,
  );
  await assert.rejects(programs.detach('absent', [], '/'), /ENOENT/);
});

test('a detached program leads a group of its own, away from our terminal', async (t) => {
  const { programs, processes } = scratchContext(t);
  const pid = await programs.detach('sleep', ['600'], '/');
  t.after(() => process.kill(pid, 'SIGKILL'));
  assert.deepEqual([processes.get(pid).group, processes.get(pid).terminal], [pid, undefined]);
});

test('shell text may end before its input has been written', async (t) => {
  const { programs, processes } = scratchContext(t);
  const onGroup = (pid) => {
    const deadline = Date.now() + PATIENT.timeoutMs;
    while (processes.get(pid)?.state === 'running') assert.ok(Date.now() < deadline);
  };
  assert.equal((await programs.runShell('exit 3', { ...PATIENT, input: 'unread', onGroup })).exitCode, 3);
});

test('a failure is told without the login of a URL, even where its text is cut', () => {
  const told = (stderr) => describeFailure('git', { end: 'exited', exitCode: 1, stdout: '', stderr });
  assert.equal(
    told('https://me:s3cret@host/a ssh://git@host/a'),
    'git exited 1: https://host/a ssh://git@host/a',
  );
  assert.doesNotMatch(told(`https://me:s3cret@host/${'a'.repeat(486)}`), /s3cret/);
});

test('a quick program has the same outcomes when it is waited for by blocking', async (t) => {
  const { programs } = scratchContext(t);
  t.mock.method(process, 'listenerCount', () => 0);
  const run = (program, text, options = {}) =>
    programs.run(program, ['-c', text], { ...PATIENT, quick: true, ...options });
  const outcome = await run('sh', 'cat; echo é >&2; exit 3', { input: 'in' });
  assert.deepEqual(outcome, { end: 'exited', exitCode: 3, stdout: 'in', stderr: 'é\n' });
  assert.equal((await run('sh', 'exit 0', { input: 'x'.repeat(2 ** 20) })).exitCode, 0);
  assert.equal((await run('absent', '')).end, 'not-started');
  assert.equal((await run('sh', 'kill -KILL $$')).end, 'signalled');
  // The grandchild holds the pipes until it next writes to them.
  assert.equal(
    (await run('sh', '(while echo; do sleep 0.1; done) & wait', { timeoutMs: 200 })).end,
    'timed-out',
  );
});
