import { exit } from '../lib/cli/control/exit.ts';
import { interrupt } from '../lib/cli/control/interrupt.ts';
import { recover } from '../lib/cli/control/recover.ts';
import { relaunch } from '../lib/cli/control/relaunch.ts';
import { routeControl } from '../lib/cli/control/route.ts';
import { stallHook } from '../lib/cli/control/stall-hook.ts';
import { status } from '../lib/cli/control/status.ts';
import { main } from '../lib/cli/main.ts';

main({
  name: 'fm-control',
  summary: "Inspect, interrupt, stop, replace or recover a task's worker.",
  idFirst: true,
  verbs: [status, interrupt, exit, relaunch, recover, stallHook],
  route: routeControl,
});
