import { main } from '../lib/cli/main.ts';
import { WATCH } from '../lib/cli/watch.ts';
import { favourMemoryOverSpeed } from '../lib/system/system.ts';

favourMemoryOverSpeed();
main(WATCH);
