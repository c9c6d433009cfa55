import { completion } from '../lib/cli/custody/completion.ts';
import { demo } from '../lib/cli/custody/demo.ts';
import { doctor } from '../lib/cli/custody/doctor.ts';
import { gateHook } from '../lib/cli/custody/gate-hook.ts';
import { hold } from '../lib/cli/custody/hold.ts';
import { init } from '../lib/cli/custody/init.ts';
import { install } from '../lib/cli/custody/install.ts';
import { log } from '../lib/cli/custody/log.ts';
import { meta } from '../lib/cli/custody/meta.ts';
import { notify } from '../lib/cli/custody/notify.ts';
import { report } from '../lib/cli/custody/report.ts';
import { retire } from '../lib/cli/custody/retire.ts';
import { service } from '../lib/cli/custody/service.ts';
import { status } from '../lib/cli/custody/status.ts';
import { uninstall } from '../lib/cli/custody/uninstall.ts';
import { wakes } from '../lib/cli/custody/wakes.ts';
import { main } from '../lib/cli/main.ts';

main({
  name: 'fm-custody',
  summary: 'Set up, inspect and look after a crew of coding agents.',
  verbs: [
    init,
    status,
    log,
    report,
    wakes,
    retire,
    doctor,
    demo,
    service,
    notify,
    completion,
    install,
    uninstall,
    meta,
    hold,
    gateHook,
  ],
});
