// Requests that reach FirstMate from outside: public ones through its X relay, local ones through dnth's bridge.
import { join } from 'node:path';
import type { Context } from '../task/home.ts';
import { callLibrary, requireFinished, siblingPath } from './scripts.ts';

interface Relay {
  readonly library: string;
  readonly validator: string;
  readonly poller: string;
  readonly queuesOwnRows: boolean;
}

export const BRIDGE_SHIM = 'ext-watch.check.sh';

const RELAYS = new Map<string, Relay>([
  [
    'x-watch.check.sh',
    {
      library: 'fm-x-lib.sh',
      validator: 'fmx_poll_shim_valid',
      poller: 'fm-x-poll.sh',
      queuesOwnRows: false,
    },
  ],
  [
    BRIDGE_SHIM,
    {
      library: 'fm-ext-lib.sh',
      validator: 'fm_ext_poll_shim_valid',
      poller: 'fm-ext-poll.sh',
      queuesOwnRows: true,
    },
  ],
]);

const TIMEOUT_MS = 30_000;

export function isRelayShim(context: Context, name: string): boolean {
  const relay = RELAYS.get(name);
  return relay !== undefined && siblingPath(context, relay.library) !== undefined;
}

/** The checkout's own script that a shim in state/ stands for. Undefined if the shim has been tampered with. */
export async function findRelayPoller(
  context: Context,
  name: string,
): Promise<{ path: string; queuesOwnRows: boolean } | undefined> {
  const { checkout = '', directory, state } = context.home;
  const relay = RELAYS.get(name);
  if (relay === undefined) return undefined;
  const { exitCode } = await callLibrary(context, {
    libraries: [relay.library],
    script: `${relay.validator} "$@"`,
    args: [join(state, name), directory, checkout],
    timeoutMs: TIMEOUT_MS,
  });
  const path = join(checkout, 'bin', relay.poller);
  const isSound = exitCode === 0 && context.disk.stat(path)?.kind === 'file';
  return isSound ? { path, queuesOwnRows: relay.queuesOwnRows } : undefined;
}

/** Makes the bridge's shim match its setting, and returns the reminder for an unanswered request, if one is due. */
export async function tendBridge(context: Context): Promise<string> {
  const { checkout = '', directory, state } = context.home;
  const outcome = await callLibrary(context, {
    libraries: ['fm-wake-lib.sh', 'fm-ext-lib.sh', 'fm-ext-overdue-lib.sh'],
    script: 'fm_ext_watch_shim_converge "$1" "$2" >/dev/null; fm_ext_overdue_ring "$1" "$3"',
    args: [directory, checkout, state],
    timeoutMs: TIMEOUT_MS,
  });
  return requireFinished('fm-ext-overdue-lib.sh', outcome).stdout.trim();
}
