import { rmSync } from 'node:fs';
import {
  OPTIONS,
  QUESTION,
  suspend,
  testActivity,
  testDialog,
  testDraft,
  testLife,
  testTurnEndWake,
} from './common.ts';

testLife('grok', {
  flags: ['--model', 'm2', '--effort', 'high'],
  chosen: /"model":"m2"/,
  receipt: [undefined],
  cancel: 'confirmed',
  // The agent is a launcher, and its child does the work.
  wedge: async (crew) => suspend(Number(await crew.sh(`ps -o pid= --ppid ${crew.pid}`))),
});
testDialog('grok', /Login with Grok/, (crew) => rmSync(`${crew.env.HOME}/.grok/config.toml`));
testDraft('grok');
testTurnEndWake('grok');
testActivity('grok', {
  error: { code: null, text: null },
  ask: ['ask_user_question', { questions: [{ question: QUESTION, header: 'Colour', options: OPTIONS }] }],
  question: 'a question, on its screen',
});
