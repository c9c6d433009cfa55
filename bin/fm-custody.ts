import { main } from '../lib/cli/main.ts';

main({
  name: 'fm-custody',
  summary: 'Set up, inspect and look after a crew of coding agents.',
  verbs: [],
});
