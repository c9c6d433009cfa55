import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { applyBusy, armBusy, readBusy } from '../../lib/agents/busy-record.ts';
import { isReport, writeReporter } from '../../lib/agents/hooks.ts';
import { reportCommand } from '../../lib/harness/reporter.ts';
import { readTurn } from '../../lib/worker/activity.ts';
import { hasTakenTurn } from '../../lib/worker/turn.ts';
import { scratchContext } from '../support/scratch.ts';
import { put, taskOn } from './support.ts';

const hook = (state, event) => ({ state, source: 'claude-hook', event });

async function armed(t) {
  const context = scratchContext(t);
  await armBusy(context, 'a', 'g1');
  return context;
}

test("only the agent's own hooks, of this generation, say whether it is in a turn", async (t) => {
  const context = await armed(t);
  const look = (harness = 'claude') => [
    readTurn(context, taskOn(harness)).state,
    hasTakenTurn(context, taskOn(harness)),
  ];
  assert.deepEqual(look(), ['unknown', false]);
  await applyBusy(context, 'a', 'g1', hook('idle', 'session-start'));
  assert.deepEqual(look(), ['idle', false]);
  await applyBusy(context, 'a', 'g1', hook('busy', 'user-prompt-submit'));
  await applyBusy(context, 'a', 'g1', hook('idle', 'session-start'));
  assert.equal(await applyBusy(context, 'a', 'g0', hook('idle', 'stop')), false);
  assert.deepEqual(look(), ['busy', true]);
  assert.equal(look('pi')[0], 'unknown');
});

test('what was read from the screen never overwrites a later signal', async (t) => {
  const context = await armed(t);
  await applyBusy(context, 'a', 'g1', hook('busy', 'user-prompt-submit'));
  assert.equal(await applyBusy(context, 'a', 'g1', hook('idle', 'interrupt'), 1), false);
  assert.equal(await applyBusy(context, 'a', 'g1', hook('idle', 'interrupt'), 2), true);
});

test('a malformed record is unknown, not idle', async (t) => {
  const context = await armed(t);
  put(
    join(context.home.state, 'a.busy-state'),
    'v1 gen=g1 seq=2 state=idle source=claude-hook event=stop ts=1 x=y\n',
  );
  assert.equal(readTurn(context, taskOn('claude')).state, 'unknown');
});

test('the script reports a turn, prints nothing, and never fails', async (t) => {
  const context = await armed(t);
  const ended = join(context.home.state, "it's ended");
  context.disk.makeDirectory(join(context.home.state, 'a.launch'));
  const reporter = writeReporter(context, 'a', ['g1', 'fm-report', ended]);
  const run = (...args) => assert.equal(execFileSync(reporter, args, { encoding: 'utf8' }), '');
  run('busy');
  run('nonsense');
  assert.deepEqual([readBusy(context, 'a').state, existsSync(ended)], ['busy', false]);
  run('idle', 'two words');
  assert.deepEqual([readBusy(context, 'a').state, existsSync(ended)], ['idle', true]);
  rmSync(reporter);
  execFileSync('sh', ['-c', reportCommand(reporter, 'busy', 'late')], { stdio: 'ignore' });
});

test('a report in flight is told from an agent that only names the script', () => {
  const script = '/my home/state/a.launch/report-turn';
  const command = reportCommand(script, 'busy', 'start');
  assert.ok(isReport(['/bin/sh', script, 'busy']));
  assert.ok(isReport(['/usr/bin/bash', '-lc', command]));
  assert.ok(!isReport(['/vendor/codex', '-c', `hooks.Stop="${command}"`]));
});

test('an OMP with no busy record is out of a turn only once its last model call has ended', (t) => {
  const context = scratchContext(t);
  const touch = (name, seconds) => utimesSync(put(join(context.home.state, name)), seconds, seconds);
  const turns = [undefined, ['a.omp-started', 10], ['a.turn-ended', 10], ['a.omp-started', 11]].map(
    (step) => {
      if (step) touch(...step);
      return readTurn(context, taskOn('omp'));
    },
  );
  assert.deepEqual(
    turns.map(({ state }) => state),
    ['unknown', 'busy', 'idle', 'busy'],
  );
  assert.equal(new Set(turns.map(({ mark }) => mark)).size, 4);
});
