import { main } from '../lib/cli/main.ts';
import { routeSpawn } from '../lib/cli/spawn/route.ts';
import { spawn } from '../lib/cli/spawn/spawn.ts';

main({ name: 'fm-spawn', summary: spawn.summary, verbs: [spawn], route: routeSpawn });
