// A worker with no instruction meets the faults of a night. oracle.ts lists what is checked in every schedule.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PLAIN, simulate } from './schedule.ts';

async function outcomeOf(night, traits = {}) {
  const { oracle, agents } = await simulate({ ...PLAIN, worker: 'works', night, ...traits });
  return {
    state: oracle.verdict.state,
    attempts: oracle.attempts.size,
    successors: agents.length - 1,
    prompts: oracle.prompts,
    alerts: oracle.alerts.map(({ reason }) => reason),
  };
}

const DONE = { state: 'done', attempts: 0, successors: 0, prompts: 0, alerts: ['task-done'] };
const RELAUNCHED = { ...DONE, attempts: 1, successors: 1 };
const STOPPED = { ...DONE, state: 'stopped', alerts: [] };

for (const [night, expected] of [
  [['crash'], RELAUNCHED],
  [['context-full'], RELAUNCHED],
  [['freeze'], RELAUNCHED],
  [['reboot', 'reboot', 'reboot', 'reboot'], { ...DONE, successors: 4 }],
  [['stop'], { ...DONE, prompts: 1 }],
  [['limit'], { ...DONE, prompts: 1 }],
  [['outage'], { ...DONE, prompts: 4 }],
  [['hang', 'hang', 'hang'], { ...DONE, prompts: 3 }],
  [['signed-out'], { ...DONE, prompts: 1, alerts: ['signed-out', 'task-done'] }],
  [['long-build'], DONE],
  [['hang', 'long-build'], { ...DONE, prompts: 1 }],
  [['escape'], STOPPED],
  [['quit'], STOPPED],
  [['question'], { ...DONE, state: 'needs-you', alerts: ['worker-asks'] }],
  [['retry-after'], { ...DONE, state: 'needs-you', alerts: ['interrupt-ignored'] }],
  [Array(11).fill('stop'), { ...DONE, state: 'needs-you', prompts: 10, alerts: ['worker-quiet'] }],
  [
    ['crash', 'crash', 'crash'],
    { ...DONE, state: 'needs-you', attempts: 2, successors: 2, alerts: ['budget-exhausted'] },
  ],
]) {
  test(`a night of ${night.join(', ')} ends ${expected.state}`, async () => {
    assert.deepEqual(await outcomeOf(night), expected);
  });
}

for (const fault of ['crash', 'reboot', 'stop', 'hang']) {
  test(`after a ${fault}, the task is finished wherever its remedy is killed`, async () => {
    const { effects } = await simulate({ ...PLAIN, worker: 'works', night: [fault] });
    for (let effect = 1; effect <= effects; effect += 3) {
      const { state, attempts } = await outcomeOf([fault], { crashes: [{ effect, moment: 'after' }] });
      assert.deepEqual([state, attempts], ['done', Number(fault === 'crash')], `effect ${effect}`);
    }
  });
}

test('the first attempt resumes the conversation, and the second and a full context do not', async () => {
  const resumed = async (...night) =>
    (await simulate({ ...PLAIN, worker: 'works', night })).agents
      .slice(1)
      .map(({ isResuming }) => isResuming);
  assert.deepEqual(await resumed('crash', 'crash', 'reboot'), [true, false, true]);
  assert.deepEqual(await resumed('context-full'), [false]);
});

for (const resumer of ['crashes', 'wedged']) {
  test(`a successor that ${resumer === 'wedged' ? 'hangs' : resumer} as it resumes makes way for a fresh one, wherever that is killed`, async () => {
    const expected = { ...RELAUNCHED, successors: 2 };
    const { effects } = await simulate({ ...PLAIN, worker: 'works', night: ['crash'], resumer });
    assert.deepEqual(await outcomeOf(['crash'], { resumer }), expected);
    for (let effect = 1; effect <= effects; effect += 9) {
      const crashes = [{ effect, moment: 'after' }];
      assert.deepEqual(await outcomeOf(['crash'], { resumer, crashes }), expected, `effect ${effect}`);
    }
  });
}

test('a successor that resumes is not given up for the silence of hooks that were lost', async () => {
  const { state, successors } = await outcomeOf(['crash'], { resumer: 'unhooked' });
  assert.deepEqual([state, successors], ['done', 1]);
});
