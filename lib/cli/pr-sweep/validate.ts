import { parseChecks, validate } from '../../pr-sweep/checks.ts';
import { defineGuardedVerb } from './verb.ts';

export const validateVerb = defineGuardedVerb({
  name: 'validate',
  words: '',
  summary: 'Run git diff --check and your checks on HEAD.',
  options: {
    check: { type: 'list', describe: 'Shell text that changes nothing; the first list given is kept' },
  },
  examples: [
    ["fm-pr-sweep validate --guard G --check 'npm test'", 'Later, validate alone runs the same list.'],
  ],
  act: (sweep, { options }) => validate(sweep, parseChecks(options.check)),
});
