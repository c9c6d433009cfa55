import type { Probe } from '../custody/probe.ts';
import type { Host, HostUpkeep } from '../task/host.ts';
import { COMPLETION } from './crew-state.ts';
import { DOORBELL } from './doorbell.ts';
import { LAUNCH } from './launch.ts';
import { isFork } from './lineage.ts';
import { POOL } from './pool.ts';
import { SIGNALS } from './signals.ts';
import { SPAWN } from './spawn.ts';

const UPKEEP: HostUpkeep = {
  teardown: 'bin/fm-teardown.sh',
  // A follower would take the place of the watcher that wakes the supervisor.
  startWatcher: 'have the supervisor run bin/fm-watch-arm.sh',
  environment: ({ home }) => ({ FM_CUSTODY_CHECKOUT: home.checkout ?? home.directory }),
  async checkInstallation(context): Promise<Probe> {
    const { checkShims } = await import('./install/install.ts');
    return checkShims(context, context.home.checkout ?? context.home.directory);
  },
};

/** Our programs have taken the place of its scripts, and keep their rules. */
export const FIRSTMATE: Host = {
  spawn: SPAWN,
  pool: POOL,
  launch: LAUNCH,
  signals: SIGNALS,
  doorbell: DOORBELL,
  completion: COMPLETION,
  upkeep: UPKEEP,
  defaults: (context): Record<string, number> =>
    isFork(context) ? { FM_PAUSE_RESURFACE_SECS: 2700 } : { FM_GUARD_GRACE: 300 },
};

/** The home is a checkout that we are not installed in. We call none of its scripts, but its tasks are its own. */
export const FIRSTMATE_WITHOUT_SHIMS: Host = { signals: SIGNALS, upkeep: UPKEEP };
