import { main } from '../lib/cli/main.ts';
import { PR_SWEEP } from '../lib/cli/pr-sweep.ts';

main(PR_SWEEP);
