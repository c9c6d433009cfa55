// The script that hooks run, and what a worker's activity makes of its reports.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { applyBusy, armBusy, readBusy } from '../../lib/agents/busy-record.ts';
import {
  hookCommand,
  inspectReporter,
  journalPath,
  reporterPath,
  writeReporter,
} from '../../lib/agents/hooks.ts';
import { observe } from '../../lib/recovery/observe.ts';
import { mayBeAtWork, readActivity } from '../../lib/worker/activity.ts';
import { tendSignals } from '../../lib/worker/signals.ts';
import { scratchContext } from '../support/scratch.ts';
import { put, taskOn } from './support.ts';

async function hooked(t, harness = 'claude') {
  const context = scratchContext(t);
  const { home } = context;
  const task = taskOn(harness, { spawn_gen: 's1.1.1' });
  const [reporter, journal, ended] = [
    reporterPath(home, 'a'),
    journalPath(home, task),
    join(home.state, "it's ended"),
  ];
  const log = join(context.cwd, 'projects/p/session.jsonl');
  mkdirSync(join(home.state, 'a.launch'));
  await armBusy(context, 'a', 'g1');
  writeReporter(context, task, { busyGeneration: 'g1', source: `${harness}-hook`, turnEndMarker: ended });
  /** With no PATH, so that no Node can be found. */
  const run = (args, payload = {}, env = {}) => {
    const input = JSON.stringify({ session_id: 'one', transcript_path: log, ...payload }, null, 1);
    const { status, stdout } = spawnSync('/bin/sh', args, { input, env: { PATH: '/nowhere', ...env } });
    assert.deepEqual([status, `${stdout}`], [0, '']);
  };
  const fire = (hook, payload) => run(['-c', hookCommand(reporter, hook)], payload);
  const logLater = (record) => {
    if (!existsSync(log)) put(log);
    appendFileSync(log, `${JSON.stringify({ timestamp: new Date(Date.now() + 1000), ...record })}\n`);
  };
  return {
    context,
    task,
    reporter,
    journal,
    ended,
    log,
    run,
    fire,
    logLater,
    look: () => readActivity(context, task),
  };
}

test('the script reports a turn, prints nothing, and never fails', async (t) => {
  const { context, reporter, ended, run, fire } = await hooked(t);
  run([reporter, 'busy']);
  run([reporter, 'nonsense']);
  assert.deepEqual([readBusy(context, 'a').state, existsSync(ended)], ['busy', false]);
  run([reporter, 'idle', 'two words']);
  assert.deepEqual([readBusy(context, 'a').state, existsSync(ended)], ['idle', true]);
  rmSync(reporter);
  fire('UserPromptSubmit');
});

for (const shell of ['/bin/sh', '/bin/bash']) {
  test(`under ${shell}, hooks and the writers that lock with a directory take turns, and leave no lock`, async (t) => {
    const { context, reporter } = await hooked(t);
    const event = { state: 'busy', source: 'fm-recovery', event: 'ours' } as const;
    const report = (state) => execa(shell, [reporter, state], { stdin: 'ignore' });
    const correct = () => applyBusy({ ...context, locks: context.locks.branch() }, 'a', 'g1', event);
    const lock = join(context.home.state, 'a.busy-state.lock');
    mkdirSync(lock);
    const writers = Array.from({ length: 6 }, () => [report('busy'), report('note'), correct()]).flat();
    rmSync(lock, { recursive: true });
    await Promise.all(writers);
    assert.deepEqual([readBusy(context, 'a').seq, existsSync(lock)], [13, false]);
  });
}

test("a hook's payload names the session and says why the turn ended, and stays text", async (t) => {
  const { log, fire, look } = await hooked(t);
  fire('SessionStart');
  assert.deepEqual([look().state, look().hasBegun], ['idle', false]);
  fire('UserPromptSubmit');
  fire('SessionStart', { source: 'compact' });
  assert.deepEqual([look().state, look().session], ['busy', { id: 'one', log, pid: process.pid }]);
  const text = '%s $(exit) `x` \\n\n"agent_id":"quoted" é';
  fire('StopFailure', { error: 'rate_limit', last_assistant_message: text });
  assert.deepEqual(
    [look().state, look().ending],
    ['idle', { why: 'error', text, code: 'rate_limit', trouble: 'provider' }],
  );
});

test('a turn that ends while its signals are read is not seen without its cause', async (t) => {
  const { context, fire, look } = await hooked(t);
  fire('UserPromptSubmit');
  const read = context.disk.read.bind(context.disk);
  const { mock } = t.mock.method(context.disk, 'read', (path, ...rest) => {
    if (path.endsWith('.busy-state')) {
      mock.restore();
      fire('StopFailure', { error: 'rate_limit' });
    }
    return read(path, ...rest);
  });
  assert.equal(look().ending.code, 'rate_limit');
});

test('neither a subagent nor a replaced generation ends the turn', async (t) => {
  const { context, ended, fire, look } = await hooked(t);
  fire('UserPromptSubmit');
  fire('StopFailure', { agent_id: 'helper', error: 'server_error' });
  assert.deepEqual([look().state, look().ending], ['busy', undefined]);
  await armBusy(context, 'a', 'g2');
  fire('Stop');
  assert.deepEqual([readBusy(context, 'a').state, existsSync(ended)], ['busy', false]);
});

test("an agent that inherits a raw command's hooks is ignored while the first one lives", async (t) => {
  const { reporter, run, look } = await hooked(t);
  const env = { FM_REPORT_TURN: reporter };
  const nested = (hook) => ['-c', '/bin/sh -c "$0"; true', hookCommand(undefined, hook)];
  run(nested('SessionStart'), {}, env);
  run(['-c', hookCommand(undefined, 'UserPromptSubmit')], {}, env);
  run(nested('Stop'), { session_id: 'nested' }, env);
  assert.deepEqual([look().state, look().session.id], ['busy', 'one']);
  run(['-c', hookCommand(undefined, 'Stop')], {}, env);
  assert.equal(look().state, 'idle');
});

test('a compaction or a subagent outside a turn is work, and a server left running is not', async (t) => {
  const { fire, look } = await hooked(t);
  const after = (hook, type) => {
    fire(hook, { background_tasks: type && [{ type, status: 'running' }] });
    return [look().state, look().sideWork, mayBeAtWork(look())];
  };
  fire('UserPromptSubmit');
  assert.deepEqual(after('Stop', 'subagent'), ['idle', 'subagent', true]);
  assert.deepEqual(after('Stop', 'shell'), ['idle', 'job', false]);
  assert.deepEqual(after('PreCompact'), ['idle', 'compaction', true]);
  assert.deepEqual(after('PostCompact'), ['idle', undefined, false]);
});

test('a model call in the log outranks an earlier Stop', async (t) => {
  const { fire, logLater, look } = await hooked(t);
  fire('UserPromptSubmit');
  fire('Stop');
  const { mark } = look();
  logLater({ type: 'api-request', querySource: 'repl_main_thread' });
  assert.deepEqual([look().state, look().mark === mark], ['busy', false]);
});

test('a turn whose end only the log shows is closed by the watcher', async (t) => {
  const { context, task, fire, logLater, look } = await hooked(t, 'codex');
  fire('UserPromptSubmit');
  const error = { message: 'No more.', codex_error_info: 'usage_limit_exceeded' };
  for (const payload of [{ type: 'task_started' }, { type: 'task_complete', error }])
    logLater({ type: 'event_msg', payload });
  assert.deepEqual([look().state, look().ending.code], ['idle', 'usage_limit_exceeded']);
  await tendSignals(context, task);
  assert.equal(readBusy(context, 'a').state, 'idle');
  assert.ok(existsSync(join(context.home.state, 'a.turn-ended')));
});

test('a signal that cannot be stored reads as unknown and is reported, until the next one', async (t) => {
  const { context, task, journal, fire, look } = await hooked(t);
  fire('Stop');
  rmSync(journal);
  symlinkSync(join(context.cwd, 'absent/journal'), journal);
  fire('UserPromptSubmit');
  assert.deepEqual([look().state, mayBeAtWork(look())], ['unknown', true]);
  assert.match(await tendSignals(context, task), /lost a signal/);
  rmSync(journal);
  fire('UserPromptSubmit');
  assert.deepEqual([look().state, await tendSignals(context, task)], ['busy', undefined]);
});

test('a script that has been removed reads as unknown, and the watcher writes it again', async (t) => {
  const { context, task, reporter, fire, look } = await hooked(t);
  fire('Stop');
  rmSync(reporter);
  assert.deepEqual([look().state, look().fault], ['unknown', 'its hooks cannot run']);
  assert.match(await tendSignals(context, task), /lost a signal/);
  fire('Stop');
  assert.deepEqual([look().state, look().fault], ['idle', undefined]);
});

for (const [hasMoved, health, state] of [
  [false, 'outdated', 'idle'],
  [true, 'lost', 'unknown'],
])
  test(`the first release's script, which ran Node, is renewed ${hasMoved ? 'after' : 'before'} Node moves`, async (t) => {
    const { context, task, reporter, journal, run, look } = await hooked(t);
    const [node, hook] = ['old node/node', 'package/bin/fm-hook'].map((name) => put(join(context.cwd, name)));
    run([reporter, 'idle', 'stop']);
    rmSync(journal);
    const words = `'${node}' ${hook} ${context.home.state} a g1 claude-hook ${context.home.state}/a.turn-ended`;
    put(reporter, `#!/bin/sh\n${words} "$@" </dev/null >/dev/null 2>&1\nexit 0\n`);
    if (hasMoved) rmSync(node);
    assert.deepEqual([inspectReporter(context, task), look().state], [health, state]);
    await tendSignals(context, task);
    assert.deepEqual([inspectReporter(context, task), look().state], ['sound', state]);
    assert.doesNotMatch(readFileSync(reporter, 'utf8'), /fm-hook/);
    run([reporter, 'busy', 'user-prompt-submit']);
    assert.equal(look().state, 'busy');
  });

test("only the latest turn's ending is shown, and an event's name stands in for one", async (t) => {
  const { reporter, run, fire, look } = await hooked(t);
  const after = (...words) => {
    run([reporter, ...words]);
    return look().ending?.why;
  };
  const endings = ['stop', 'stop-failure', 'interrupt', ''].map((name) => after('idle', name));
  assert.deepEqual(endings, ['finished', 'error', 'interrupted', undefined]);
  fire('StopFailure', { error: 'server_error' });
  assert.equal(after('idle', 'interrupt'), 'interrupted');
  fire('UserPromptSubmit');
  assert.deepEqual([look().ending, after('idle')], [undefined, undefined]);
});

test('a usage limit has its reset, is no movement, and is given up by an Escape', async (t) => {
  const { fire, logLater, look } = await hooked(t);
  fire('UserPromptSubmit');
  logLater({ type: 'api-request', querySource: 'repl_main_thread' });
  logLater({ type: 'assistant', isApiErrorMessage: true, error: 'rate_limit', quotaLimits: { resetsAt: 9 } });
  logLater({ type: 'system', subtype: 'informational', content: 'set to continue automatically at 6pm' });
  const { state, movedMs, ending } = look();
  assert.deepEqual([state, movedMs, ending.resetMs, ending.resumesItself], ['idle', undefined, 9000, true]);
  logLater({ type: 'system', subtype: 'informational', content: 'Automatic continue cancelled' });
  assert.deepEqual(look().ending, { why: 'interrupted' });
});

test("what a resumed conversation's log held before the launch is not this worker's", async (t) => {
  const { fire, logLater, look } = await hooked(t);
  logLater({
    type: 'api-request',
    querySource: 'repl_main_thread',
    timestamp: new Date(Date.now() - 60_000),
  });
  fire('SessionStart');
  assert.deepEqual([look().hasBegun, look().calledMs, look().sideWork], [false, undefined, undefined]);
});

test('a session that ends as it starts has begun no turn', async (t) => {
  const { fire, look } = await hooked(t);
  fire('SessionEnd');
  assert.equal(look().hasBegun, false);
});

const REQUEST = { type: 'api-request', querySource: 'repl_main_thread' };
const ESCAPE = { type: 'user', message: { content: [{ text: '[Request interrupted by user]' }] } };
const result = (bytes) => ({
  type: 'user',
  message: { content: [{ type: 'tool_result', content: 'x'.repeat(bytes) }] },
});

async function inTurn(t) {
  const { context, task, log, fire, logLater } = await hooked(t);
  fire('UserPromptSubmit');
  let atMs = Date.now() + 1000;
  const situationAfter = (...records) => {
    for (const record of records) logLater({ ...record, timestamp: new Date(++atMs) });
    return observe(context, task, { state: 'alive' }).situation;
  };
  // A file that has been replaced is read as another process would read it.
  const readAnew = () => context.disk.replace(log, readFileSync(log));
  return { situationAfter, readAnew };
}

for (const [what, records] of Object.entries({
  "an earlier turn's end": [ESCAPE, REQUEST, result(300_000), REQUEST, result(10), REQUEST],
  'the last step': [result(300_000), REQUEST],
}))
  test(`the watcher and a pass see one situation, though ${what} lies far back in the log`, async (t) => {
    const { situationAfter, readAnew } = await inTurn(t);
    situationAfter(REQUEST);
    const watched = situationAfter(...records);
    readAnew();
    assert.equal(situationAfter(), watched);
  });

test('a new turn is a new situation, even if nothing moves in it', async (t) => {
  const { situationAfter } = await inTurn(t);
  assert.notEqual(situationAfter(REQUEST, result(10), REQUEST), situationAfter(ESCAPE, REQUEST));
});
