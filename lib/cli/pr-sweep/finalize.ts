import { parseChecks } from '../../pr-sweep/checks.ts';
import { finalize } from '../../pr-sweep/refresh.ts';
import { defineGuardedVerb } from './verb.ts';

export const finalizeVerb = defineGuardedVerb({
  name: 'finalize',
  words: '',
  summary: 'Verify that GitHub is as planned, and end the sweep.',
  options: {
    check: { type: 'list', describe: 'Only for a sweep that pi-pr published: a check that it still owes' },
  },
  act: (sweep, { options }) => finalize(sweep, parseChecks(options.check)),
});
