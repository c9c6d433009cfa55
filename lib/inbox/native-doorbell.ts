// The asking side of FirstMate's native doorbell: a request file and a signal to an extension inside the agent.
// Its other side, with the states of a request, is agents/extension/doorbell.ts.

import { join } from 'node:path';
import type { NativeDoorbell } from '../agents/kind.ts';
import { agentKindOf, findHarness } from '../agents/table.ts';
import { identityOf, signalIfAlive } from '../custody/identity.ts';
import { waitFor } from '../system/clock.ts';
import { readLine } from '../system/disk.ts';
import { ancestorsOf, type ProcessInfo } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { LiveAgent } from '../worker/agent.ts';
import { readWorkerRecord } from '../worker/record.ts';

export interface Receipt {
  /** Only a turn makes it `received`. A `queued` request is with the agent, and may yet start one. */
  readonly receipt: 'received' | 'queued' | 'refused';
  readonly detail: string;
}

export interface Request {
  readonly record: string;
  readonly line: string;
  /** How long to wait for a receipt. The watcher waits for none. */
  readonly waitMs: number;
}

const CLAIMED = /^\.(ambiguous|awaiting-turn|processing\.\d+)$/;
const FAILED: Receipt = { receipt: 'refused', detail: "the agent's extension could not send the doorbell" };

export async function requestTurn(
  context: Context,
  { marker, failure }: NativeDoorbell,
  agent: LiveAgent,
  { record, line, waitMs }: Request,
): Promise<Receipt> {
  const { clock, disk, processes } = context;
  const directory = `${marker}.requests`;
  const listener = findListener(context, marker, agent);
  if (listener === undefined || disk.stat(directory)?.kind !== 'directory') {
    const cause = readLine(disk, failure).split('\n', 1)[0] || `see ${marker}`;
    return { receipt: 'refused', detail: `no extension in this agent listens for the doorbell (${cause})` };
  }

  const name = `request.${record}.pending`;
  const path = join(directory, name);
  const states = disk
    .list(directory)
    .flatMap((entry) => (entry.startsWith(name) ? entry.slice(name.length) : []));
  // These belong to earlier rings. The record still waits, so they are no answer to this one.
  for (const state of ['.delivered', '.acked', '.unproven', '.failed']) disk.remove(path + state);
  if (states.includes('.failed')) return FAILED;
  if (!states.some((state) => CLAIMED.test(state))) {
    disk.create(path, line);
    signalIfAlive(processes, identityOf(processes, listener), 'SIGUSR2');
  }
  const receipt = await waitFor(clock, waitMs, () => takeReceipt(context, path));
  return (
    receipt ?? { receipt: 'queued', detail: 'the agent has the request, and has started no turn for it yet' }
  );
}

export function nativeDoorbellOf(context: Context, task: Task): NativeDoorbell | undefined {
  const doorbell = agentKindOf(findHarness(context, task.harness))?.doorbell?.(context.home, task.id);
  if (doorbell === undefined || context.disk.stat(doorbell.marker)) return doorbell;
  const isTyped =
    context.host.doorbell?.typesIntoEveryAgent(context) && !readWorkerRecord(context, task)?.agent;
  return doorbell.orPaste || isTyped ? undefined : doorbell;
}

/** Whether the last ring for this record reached the model, which is so whatever the busy record says. */
export function wasReceived(context: Context, task: Task, record: string): boolean {
  const doorbell = nativeDoorbellOf(context, task);
  const request = doorbell && join(`${doorbell.marker}.requests`, `request.${record}.pending`);
  return (
    request !== undefined && ['.delivered', '.acked'].some((state) => context.disk.stat(request + state))
  );
}

/** The signal ends a process that has no handler for it, so the marker has to name the agent, or what it wraps. */
function findListener(
  { disk, processes }: Context,
  marker: string,
  { identity }: LiveAgent,
): ProcessInfo | undefined {
  const pid = disk.stat(marker)?.kind === 'file' && /^\d{1,9}\n$/.exec(`${disk.read(marker)}`)?.[0];
  const listener = pid ? processes.get(Number(pid)) : undefined;
  if (listener === undefined || listener.pid === identity.pid) return listener;
  const isWrapped = ancestorsOf(processes, listener.pid).some(
    (ancestor) => ancestor.pid === identity.pid && ancestor.group === listener.group,
  );
  return isWrapped ? listener : undefined;
}

function takeReceipt({ disk }: Context, path: string): Receipt | undefined {
  if (disk.rename(`${path}.delivered`, `${path}.acked`))
    return { receipt: 'received', detail: 'the agent took the doorbell into a turn' };
  if (disk.stat(`${path}.failed`) === undefined) return undefined;
  disk.remove(`${path}.failed`);
  return FAILED;
}
