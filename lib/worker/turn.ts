import { lineageOf } from '../firstmate/lineage.ts';
import { LAUNCH_SOURCE, readBusy } from '../harness/busy.ts';
import { findHarness } from '../harness/harness.ts';
import { busySource } from '../harness/wiring.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';

export interface Turn {
  /** Only the agent's own signals make it busy or idle. The `busy` that a launch writes proves nothing. */
  readonly state: 'busy' | 'idle' | 'unknown';
  readonly reason: string;
  /** Changes whenever a turn starts or ends. */
  readonly mark: string;
}

export function readTurn(context: Context, task: Task): Turn {
  const harness = findHarness(context, task.harness);
  const source = harness && busySource(harness);
  const record = readBusy(context, task.id);
  const ended = context.disk.stat(turnEndMarker(context, task))?.modifiedNs;
  const mark = `${record?.generation ?? ''}/${record?.seq ?? ''}/${ended ?? ''}`;
  const unknown = (reason: string): Turn => ({ state: 'unknown', reason, mark });

  if (source === undefined) return unknown(`${task.harness} gives no turn signal`);
  if (record === undefined) return unknown('it has no valid busy record');
  if (record.source === LAUNCH_SOURCE) return unknown('its hooks have said nothing since its launch');
  if (![source, 'fm-interrupt', 'fm-recovery'].includes(record.source))
    return unknown(`its busy record is ${record.source}'s`);
  return { state: record.state, reason: `its last signal was ${record.event}`, mark };
}

export function turnEndMarker(context: Context, { id, generation }: Task): string {
  const marker = taskPath(context.home, id, 'turn-ended');
  return generation && lineageOf(context).turnEndPerGeneration ? `${marker}.${generation}` : marker;
}
