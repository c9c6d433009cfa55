import { main } from '../lib/cli/main.ts';
import { watch } from '../lib/cli/watch/watch.ts';

main({ name: 'fm-watch', summary: watch.summary, verbs: [watch] });
