import { baseSync } from '../lib/cli/base-sync/program.ts';
import { main } from '../lib/cli/main.ts';

main(baseSync);
