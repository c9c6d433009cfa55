import { CONTROL } from '../lib/cli/control.ts';
import { main } from '../lib/cli/main.ts';

main(CONTROL);
