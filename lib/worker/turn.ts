import { lineageOf } from '../firstmate/lineage.ts';
import { hasTurnEndHook } from '../firstmate/worktree-hooks.ts';
import { LAUNCH_SOURCE, readBusy } from '../harness/busy.ts';
import { findHarness } from '../harness/harness.ts';
import { readSession, type Session } from '../harness/logs/session.ts';
import { wiringOf } from '../harness/wiring.ts';
import type { Wiring } from '../harness/wirings/wiring.ts';
import { readLine } from '../system/disk.ts';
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

const LOG_REASONS: Readonly<Record<Turn['state'], string>> = {
  busy: 'its log shows an open turn',
  idle: 'its log shows that the last turn ended',
  unknown: 'its log does not show whether a turn is open',
};

export function readTurn(context: Context, task: Task): Turn {
  const wiring = wiringOf(findHarness(context, task.harness));
  if (!wiring?.log) return readReportedTurn(context, task, wiring);
  const { state, mark } = readSession(context, wiring.log, task);
  return { state, reason: LOG_REASONS[state], mark };
}

function readReportedTurn(context: Context, task: Task, wiring: Wiring | undefined): Turn {
  const { disk, home } = context;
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
export function hasTakenTurn(context: Context, task: Task): boolean {
  const session = sessionOf(context, task);
  if (session) return session.mark !== '';
  const record = readBusy(context, task.id);
  return record !== undefined && record.source !== LAUNCH_SOURCE && record.event !== 'session-start';
}

/** Undefined for an agent whose turns are not read from its log. */
export function sessionOf(context: Context, task: Task): Session | undefined {
  const log = wiringOf(findHarness(context, task.harness))?.log;
  return log && readSession(context, log, task);
}

/** No hook marks the end of a logged turn, so the watcher does. The marker says which turn it stands for. */
export function markLoggedTurnEnd(context: Context, task: Task): void {
  const { disk } = context;
  const session = sessionOf(context, task);
  if (session?.state !== 'idle' || hasTurnEndHook(context, task)) return;
  const marker = turnEndMarker(context, task);
  const turn = `${task.generation} ${session.mark}`;
  if (readLine(disk, marker) !== turn) disk.replace(marker, `${turn}\n`);
}

export function turnEndMarker(context: Context, { id, generation }: Task): string {
  const marker = taskPath(context.home, id, 'turn-ended');
  return generation && lineageOf(context).turnEndPerGeneration ? `${marker}.${generation}` : marker;
}
