import type { Probe } from '../custody/probe.ts';
import type { System } from '../system/system.ts';
import type { Home } from '../task/home.ts';
import type { Host, HostUpkeep } from '../task/host.ts';
import { WATCHER } from './beside/check.ts';
import { RELAUNCH } from './beside/relaunch.ts';
import { COMPLETION } from './crew-state.ts';
import { BESIDE_DOORBELL, DOORBELL } from './doorbell.ts';
import { LAUNCH } from './launch.ts';
import { LIMITS } from './limits.ts';
import { readMode } from './mode.ts';
import { POOL } from './pool.ts';
import { checkoutOf, isFork } from './scripts.ts';
import { SIGNALS } from './signals.ts';
import { SPAWN } from './spawn.ts';

const UPKEEP: HostUpkeep = {
  teardown: 'bin/fm-teardown.sh',
  // A follower would take the place of the watcher that wakes the supervisor.
  startWatcher: 'have the supervisor run bin/fm-watch-arm.sh',
  environment: ({ home }) => ({ FM_CUSTODY_CHECKOUT: home.checkout ?? home.directory }),
  async checkInstallation(context): Promise<Probe> {
    const { checkShims } = await import('./install/install.ts');
    return checkShims(context, checkoutOf(context, context.home), context.home.config);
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
  limits: LIMITS,
  defaults: (context): Record<string, number> =>
    isFork(context) ? { FM_PAUSE_RESURFACE_SECS: 2700 } : { FM_GUARD_GRACE: 300 },
};

/** Its own watcher, spawn and control are in charge, and we add recovery. */
export const BESIDE_FIRSTMATE: Host = {
  signals: SIGNALS,
  doorbell: BESIDE_DOORBELL,
  completion: COMPLETION,
  upkeep: UPKEEP,
  limits: LIMITS,
  relaunch: RELAUNCH,
  watcher: WATCHER,
};

/** The home is a checkout that we are not installed in. We call none of its scripts, but its tasks are its own. */
export const FIRSTMATE_WITHOUT_SHIMS: Host = { signals: SIGNALS, upkeep: UPKEEP, limits: LIMITS };

export function hostOf(system: System, home: Home): Host {
  return readMode(system, checkoutOf(system, home), home.config).name === 'replacing'
    ? FIRSTMATE
    : BESIDE_FIRSTMATE;
}
