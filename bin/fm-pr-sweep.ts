import { main } from '../lib/cli/main.ts';
import { nextAfter } from '../lib/cli/pr-sweep/verb.ts';
import { SWEEP_VERBS } from '../lib/cli/pr-sweep/verbs.ts';

main({
  name: 'fm-pr-sweep',
  summary:
    "Work through a pull request's feedback, doing nothing twice. Begin with route; each command prints the next.",
  verbs: SWEEP_VERBS,
  nextAfter,
});
