import { lineageOf } from '../firstmate/lineage.ts';
import { LAUNCH_SOURCE, readBusy } from '../harness/busy.ts';
import { findHarness } from '../harness/harness.ts';
import { wiringOf } from '../harness/wiring.ts';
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
  const { disk, home } = context;
  const wiring = wiringOf(findHarness(context, task.harness));
  const record = readBusy(context, task.id);
  const ended = disk.stat(turnEndMarker(context, task))?.modifiedNs;
  const started = wiring?.startMarker && disk.stat(wiring.startMarker(home, task.id))?.modifiedNs;
  const mark = `${record?.generation ?? ''}/${record?.seq ?? ''}/${ended ?? ''}${started ? `/${started}` : ''}`;
  const unknown = (reason: string): Turn => ({ state: 'unknown', reason, mark });

  if (wiring === undefined) return unknown(`${task.harness} gives no turn signal`);
  if (started && disk.stat(taskPath(home, task.id, 'busy-gen')) === undefined) {
    const hasEnded = ended !== undefined && ended >= started;
    return {
      state: hasEnded ? 'idle' : 'busy',
      reason: `its last model call has ${hasEnded ? '' : 'not '}ended`,
      mark,
    };
  }
  if (record === undefined) return unknown('it has no valid busy record');
  if (record.source === LAUNCH_SOURCE) return unknown('its hooks have said nothing since its launch');
  if (![wiring.source, 'fm-interrupt', 'fm-recovery'].includes(record.source))
    return unknown(`its busy record is ${record.source}'s`);
  return { state: record.state, reason: `its last signal was ${record.event}`, mark };
}

/** Whether this generation has begun a turn, whether or not it has ended. */
export function hasTakenTurn(context: Context, { id }: Task): boolean {
  const record = readBusy(context, id);
  return record !== undefined && record.source !== LAUNCH_SOURCE && record.event !== 'session-start';
}

export function turnEndMarker(context: Context, { id, generation }: Task): string {
  const marker = taskPath(context.home, id, 'turn-ended');
  return generation && lineageOf(context).turnEndPerGeneration ? `${marker}.${generation}` : marker;
}
