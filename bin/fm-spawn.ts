import { main } from '../lib/cli/main.ts';
import { spawn } from '../lib/cli/spawn/spawn.ts';

main({ name: 'fm-spawn', summary: spawn.summary, verbs: [spawn] });
