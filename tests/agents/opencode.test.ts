import { appendFileSync } from 'node:fs';
import { OPTIONS, QUESTION, testActivity, testDraft, testLife } from './common.ts';

testLife('opencode', {
  flags: ['--model', 'scripted/m2', '--effort', 'high'],
  chosen: /"model":"m2"/,
  receipt: [undefined],
  wedge: (crew) => crew.wedge('swallow'),
});
// A window this wide has a sidebar next to the input box.
testDraft('opencode', (crew) =>
  appendFileSync(`${crew.env.HOME}/.tmux.conf`, 'set -g default-size 180x40\n'),
);
testActivity('opencode', {
  error: { code: '400' },
  ask: ['question', { questions: [{ question: QUESTION, header: 'Colour', options: OPTIONS }] }],
});
