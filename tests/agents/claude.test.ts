import { suspend, testDialog, testDraft, testLife } from './common.ts';

testLife('claude', {
  flags: ['--model', 'm2', '--effort', 'high'],
  chosen: /"model":"m2".*"effort":"high"/,
  receipt: [undefined],
  wedge: (crew) => suspend(crew.pid),
});
testDialog('claude', /trust this/i);
testDraft('claude');
