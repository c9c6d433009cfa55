import { BASE_SYNC } from '../lib/cli/base-sync.ts';
import { main } from '../lib/cli/main.ts';

main(BASE_SYNC);
