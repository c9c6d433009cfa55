import { demo } from '../lib/cli/custody/demo.ts';
import { gateHook } from '../lib/cli/custody/gate-hook.ts';
import { hold } from '../lib/cli/custody/hold.ts';
import { install } from '../lib/cli/custody/install.ts';
import { uninstall } from '../lib/cli/custody/uninstall.ts';
import { main } from '../lib/cli/main.ts';

main({
  name: 'fm-custody',
  summary: 'Set up, inspect and look after a crew of coding agents.',
  verbs: [demo, install, uninstall, hold, gateHook],
});
