import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { test } from 'node:test';
import { suspend, testActivity, testDraft, testLife, testTurnEndWake } from './common.ts';
import { assemble } from './crew.ts';

testLife('kimi', {
  flags: ['--model', 'm2', '--effort', 'high'],
  chosen: /"model":"m2"/,
  receipt: [undefined],
  cancel: 'confirmed',
  wedge: (crew) => suspend(crew.pid),
});
testDraft('kimi');
testTurnEndWake('kimi');

test('kimi cannot be given its brief without trust or a login, and is then not reported as spawned', async (t) => {
  const untrusting = await assemble(t, ['kimi'], { trust: false });
  await assert.rejects(
    untrusting.spawn('kimi', ''),
    /waits in a dialog.*Trust this project.*no task was created/,
  );
  const crew = await assemble(t, ['kimi']);
  rmSync(`${crew.env.HOME}/.kimi-code/config.toml`);
  await assert.rejects(crew.spawn('kimi', ''), /waits in a dialog.*run \/login.*no task was created/);
  assert.equal(crew.meta('harness'), undefined);
});

// With --auto it asks no questions.
testActivity('kimi', { error: { code: 'provider.api_error' } });
