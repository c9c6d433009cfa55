import { main } from '../lib/cli/main.ts';
import { SPAWN } from '../lib/cli/spawn.ts';

main(SPAWN);
