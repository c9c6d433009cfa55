// dnth's bridge queues requests from another process. Each rings once, and again if it stays unanswered.
import { BRIDGE_SHIM, tendBridge } from '../../firstmate/relays.ts';
import type { QueuedWake, Wake } from '../../task/wake-queue.ts';
import { isSwitchedOn, marker } from '../marker.ts';
import type { Finding, Watch } from '../watch.ts';
import { mainWakes } from './undelivered.ts';

const RUNG = '.ext-doorbell-rung';
const SHOWN = 3;

export function* observeBridgeDoorbell(watch: Watch): Generator<Finding> {
  const isOn =
    isSwitchedOn(watch, 'ext-bridge') && !/^(0|false|no|off|)$/i.test(watch.env.FM_EXT_BRIDGE ?? 'on');
  const rows = isOn && watch.lineage.hasBackstops ? unrungRows(watch) : [];
  if (rows.length === 0) return;
  const shown = rows.slice(0, SHOWN).map(({ payload }) => payload);
  if (rows.length > SHOWN)
    shown.push(`+${rows.length - SHOWN} more (see EXT REQUESTS AWAITING ANSWER in the drain)`);
  yield { reason: `check: ${shown.join('; ')}`, wakes: [], commit: () => markBridgeRung(watch, rows) };
}

export async function* observeBridgeOverdue(watch: Watch): AsyncGenerator<Finding> {
  if (!isSwitchedOn(watch, 'ext-bridge') && !marker(watch, BRIDGE_SHIM).exists()) return;
  const payload = await tendBridge(watch);
  const key = `ext-request-overdue:${payload.split(' ')[1]}`;
  if (payload) yield { reason: `check: ${payload}`, wakes: [{ kind: 'check', key, payload }] };
}

export function markBridgeRung(watch: Watch, rows = unrungRows(watch)): void {
  const last = rows.at(-1);
  if (last) marker(watch, RUNG).write(`${last.seq}\n`);
}

export function isBridgeRow({ key }: Wake): boolean {
  return /^ext-(request|delivery-failed):/.test(key);
}

function unrungRows(watch: Watch): QueuedWake[] {
  const rung = marker(watch, RUNG).number() ?? 0;
  return mainWakes(watch).filter((row) => row.seq > rung && isBridgeRow(row));
}
