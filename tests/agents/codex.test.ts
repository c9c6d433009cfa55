import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { test } from 'node:test';
import { OPTIONS, QUESTION, suspend, testActivity, testDialog, testDraft, testLife } from './common.ts';
import { assemble } from './crew.ts';

testLife('codex', {
  flags: ['--model', 'm2', '--effort', 'high'],
  chosen: /"model":"m2".*"effort":"high"/,
  receipt: [undefined],
  // The agent is a launcher, and its child does the work.
  wedge: async (crew) => suspend(Number(await crew.sh(`ps -o pid= --ppid ${crew.pid}`))),
});
testDialog('codex', /Trust this folder/);
testDraft('codex');

test("codex runs a user's own hooks beside ours, and starts no shared server", async (t) => {
  const crew = await assemble(t, ['codex']);
  const hooks = { Stop: [{ hooks: [{ type: 'command', command: 'echo ran >~/own-hook' }] }] };
  crew.write(`${crew.env.HOME}/.codex/hooks.json`, { hooks });
  await crew.spawn('codex', '');
  await crew.untilTurnEnds();
  await crew.until(() => crew.read(`${crew.env.HOME}/own-hook`));
  assert.doesNotMatch(await crew.sh('ps -eo args'), /app-server/);
});

testActivity('codex', {
  error: { code: 'other' },
  ask: [
    'request_user_input',
    { questions: [{ question: QUESTION, header: 'Colour', options: OPTIONS, id: 'q' }] },
  ],
  prepare: (crew) =>
    appendFileSync(
      `${crew.env.HOME}/.codex/config.toml`,
      'features.default_mode_request_user_input = true\n',
    ),
});
