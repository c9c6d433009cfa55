import assert from 'node:assert/strict';
import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { applyBusy, armBusy } from '../../lib/agents/busy-record.ts';
import { hookCommand, isReport } from '../../lib/agents/hooks.ts';
import { readActivity } from '../../lib/worker/activity.ts';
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
    readActivity(context, taskOn(harness)).state,
    readActivity(context, taskOn(harness)).hasBegun,
  ];
  assert.deepEqual(look(), ['unknown', false]);
  await applyBusy(context, 'a', 'g1', hook('idle', 'session-start'));
  assert.deepEqual(look(), ['idle', false]);
  await applyBusy(context, 'a', 'g1', hook('busy', 'user-prompt-submit'));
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
  assert.equal(readActivity(context, taskOn('claude')).state, 'unknown');
});

test('a report in flight is told from an agent that only names the script', () => {
  const script = '/my home/state/a.launch/report-turn';
  const command = hookCommand(script, 'UserPromptSubmit');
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
      return readActivity(context, taskOn('omp'));
    },
  );
  assert.deepEqual(
    turns.map(({ state }) => state),
    ['unknown', 'busy', 'idle', 'busy'],
  );
  const [before, first, ended, second] = turns.map(({ mark }) => mark);
  assert.deepEqual(
    [new Set([before, first, second]).size, ended],
    [3, first],
    'only a model call changes the mark',
  );
});
