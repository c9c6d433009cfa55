import { main } from '../lib/cli/main.ts';
import { watch } from '../lib/cli/watch/watch.ts';
import { favourMemoryOverSpeed } from '../lib/system/system.ts';

favourMemoryOverSpeed();
main({ name: 'fm-watch', summary: watch.summary, verbs: [watch] });
