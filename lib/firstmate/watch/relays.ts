// Requests that reach FirstMate from outside: public ones through its X relay, local ones through the fork's bridge.
// The bridge queues its own rows. Each rings once, and again if it stays unanswered.

import { join } from 'node:path';
import type { QueuedWake, Wake } from '../../task/wake-queue.ts';
import type { CheckResult } from '../../watch/checks.ts';
import { resultOf, runScript } from '../../watch/checks.ts';
import { marker } from '../../watch/marker.ts';
import type { Finding, Watch } from '../../watch/watch.ts';
import { callLibrary, isFork, isSwitchedOn, requireFinished, siblingPath } from '../scripts.ts';
import { mainWakes } from './fork/backstops.ts';

const BRIDGE_SHIM = 'ext-watch.check.sh';
const RELAYS = new Map([
  ['x-watch.check.sh', { library: 'fm-x-lib.sh', validator: 'fmx_poll_shim_valid', poller: 'fm-x-poll.sh' }],
  [BRIDGE_SHIM, { library: 'fm-ext-lib.sh', validator: 'fm_ext_poll_shim_valid', poller: 'fm-ext-poll.sh' }],
]);
const RUNG = '.ext-doorbell-rung';
const SHOWN = 3;
const TIMEOUT_MS = 30_000;

/** A relay's shim in state/ stands for the checkout's own poller, unless it has been tampered with. */
export async function runRelay(watch: Watch, name: string): Promise<CheckResult | undefined> {
  const relay = RELAYS.get(name);
  if (relay === undefined || !siblingPath(watch, relay.library)) return undefined;
  const { checkout = '', directory } = watch.home;
  const { path } = marker(watch, name);
  const { exitCode } = await callLibrary(watch, {
    libraries: [relay.library],
    script: `${relay.validator} "$@"`,
    args: [path, directory, checkout],
    timeoutMs: TIMEOUT_MS,
  });
  const poller = join(checkout, 'bin', relay.poller);
  if (exitCode !== 0 || watch.disk.stat(poller)?.kind !== 'file') return 'rejected';
  const result = resultOf(path, await runScript(watch, [poller]));
  if (result === 'quiet' || name !== BRIDGE_SHIM) return result;
  return { ...result, wakes: [], commit: () => markRung(watch, unrungRows(watch)) };
}

export function* observeBridgeDoorbell(watch: Watch): Generator<Finding> {
  const isOn =
    isSwitchedOn(watch, 'ext-bridge') && !/^(0|false|no|off|)$/i.test(watch.env.FM_EXT_BRIDGE ?? 'on');
  const rows = isOn && isFork(watch) ? unrungRows(watch) : [];
  if (rows.length === 0) return;
  const shown = rows.slice(0, SHOWN).map(({ payload }) => payload);
  if (rows.length > SHOWN)
    shown.push(`+${rows.length - SHOWN} more (see EXT REQUESTS AWAITING ANSWER in the drain)`);
  yield { reason: `check: ${shown.join('; ')}`, wakes: [], commit: () => markRung(watch, rows) };
}

/** Makes the bridge's shim match its setting, and reminds of an unanswered request if that is due. */
export async function* observeBridgeOverdue(watch: Watch): AsyncGenerator<Finding> {
  if (!isSwitchedOn(watch, 'ext-bridge') && !marker(watch, BRIDGE_SHIM).exists()) return;
  const { checkout = '', directory, state } = watch.home;
  const outcome = await callLibrary(watch, {
    libraries: ['fm-wake-lib.sh', 'fm-ext-lib.sh', 'fm-ext-overdue-lib.sh'],
    script: 'fm_ext_watch_shim_converge "$1" "$2" >/dev/null; fm_ext_overdue_ring "$1" "$3"',
    args: [directory, checkout, state],
    timeoutMs: TIMEOUT_MS,
  });
  const payload = requireFinished('fm-ext-overdue-lib.sh', outcome).stdout.trim();
  const key = `ext-request-overdue:${payload.split(' ')[1]}`;
  if (payload) yield { reason: `check: ${payload}`, wakes: [{ kind: 'check', key, payload }] };
}

export function isBridgeRow({ key }: Wake): boolean {
  return /^ext-(request|delivery-failed):/.test(key);
}

function markRung(watch: Watch, rows: readonly QueuedWake[]): void {
  const last = rows.at(-1);
  if (last) marker(watch, RUNG).write(`${last.seq}\n`);
}

function unrungRows(watch: Watch): QueuedWake[] {
  const rung = marker(watch, RUNG).number() ?? 0;
  return mainWakes(watch).filter((row) => row.seq > rung && isBridgeRow(row));
}
