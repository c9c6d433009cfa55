import { CUSTODY } from '../lib/cli/custody.ts';
import { main } from '../lib/cli/main.ts';

main(CUSTODY);
