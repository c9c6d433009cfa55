// Reading the files in which a worker's agent reports, and keeping them in order.

import { applyBusy, type BusyRecord, LAUNCH_SOURCE, readBusy, spoilBusy } from '../agents/busy-record.ts';
import { type History, type LogFormat, NO_HISTORY, readHistory } from '../agents/events.ts';
import { inspectReporter, JOURNAL_FORMAT, journalPath, writeReporter } from '../agents/hooks.ts';
import type { AgentKind, OwnStatus } from '../agents/kind.ts';
import { type Logs, readLogs } from '../agents/session-logs.ts';
import { agentKindOf, findHarness } from '../agents/table.ts';
import { readLine } from '../system/disk.ts';
import type { Context } from '../task/home.ts';
import type { HostLogs } from '../task/host.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';

/** What the hooks last said. */
export interface HookReport {
  readonly state: 'busy' | 'idle' | 'unknown';
  readonly reason: string;
  readonly shownMs: number;
  readonly mark: string;
  readonly hasBegun: boolean;
  readonly record?: BusyRecord;
  readonly fault?: string;
}

export interface Signals {
  /** Undefined for an agent that is read from its log alone. */
  readonly hooks: HookReport | undefined;
  readonly journal: History;
  readonly logs: Logs;
  readonly own: OwnStatus | undefined;
}

// FirstMate's own names for a record that was corrected from outside.
const CORRECTORS = ['fm-interrupt', 'fm-recovery'];

// A prompt with no reply yet looks the same whether the model is slow or was never asked, so this shows no turns.
const REPLIES: LogFormat = {
  hints: ['"assistant"'],
  timeOf: ({ timestamp }) => Date.parse(timestamp),
  eventsOf: ({ type, message }) =>
    type === 'message' && message?.role === 'assistant' ? [{ kind: 'call' }] : [],
};

/** The files in which the worker's next step will show. Undefined if that may be one that has to be searched for. */
export function signalFiles(
  context: Context,
  task: Task,
  { state, session }: Pick<History, 'state' | 'session'>,
): string[] | undefined {
  const logs = session?.log ? [session.log] : [];
  // A turn ends in the log in which it began, but the next may be a new session's.
  if (agentKindOf(findHarness(context, task.harness))?.store) return state === 'busy' ? logs : undefined;
  return context.host.signals?.findLogs(context, task)
    ? undefined
    : [journalPath(context.home, task), ...logs];
}

export function readSignals(context: Context, task: Task): Signals {
  const { disk, home } = context;
  const kind = agentKindOf(findHarness(context, task.harness));
  const { log: format, store, ownStatus } = kind ?? {};
  if (format && store)
    return {
      hooks: undefined,
      journal: NO_HISTORY,
      logs: readLogs(context, store, format, task),
      own: undefined,
    };
  // A hook writes its journal first, so in this order the journal explains whatever the record says.
  const hooks = readHookReport(context, task, kind);
  const journal = readHistory(disk, JOURNAL_FORMAT, journalPath(home, task));
  const theirs = journal.hasEvents ? undefined : context.host.signals?.findLogs(context, task);
  if (theirs) return withHostLogs(context, hooks, theirs, theirs.isOnlyWitness ? REPLIES : format);
  const { session } = journal;
  const launchedMs = (): number | undefined => disk.stat(taskPath(home, task.id, 'busy-gen'))?.modifiedMs;
  const logged = format && session?.log ? readHistory(disk, format, session.log, launchedMs()) : NO_HISTORY;
  const hasHelp = logged.state === 'busy' || journal.sideWork === 'subagent';
  const helpedMs = (hasHelp && session?.log && kind?.subagentsMovedMs?.(disk, session.log)) || 0;
  const latest =
    helpedMs > Math.max(logged.movedMs, logged.openedMs) ? { ...logged, movedMs: helpedMs } : logged;
  return {
    hooks,
    journal,
    logs: { latest, mark: `${latest.mark}`, hasOpenTurn: latest.state === 'busy' },
    own: session && ownStatus?.(disk, session),
  };
}

/** For a worker with the host's hooks. They are believed alone until a log has shown that it is this worker's. */
function withHostLogs({ disk }: Context, hooks: HookReport, found: HostLogs, format = REPLIES): Signals {
  const histories = found.paths.map((path) => readHistory(disk, format, path));
  const latest = histories.at(-1) ?? NO_HISTORY;
  const calls = histories.reduce((sum, history) => sum + history.mark, 0);
  const mark = found.isOnlyWitness && calls > 0 ? `${calls}` : `${hooks.mark}/${calls}`;
  const logs = { latest, mark, hasOpenTurn: latest.state === 'busy' };
  return { hooks: { ...hooks, mark }, journal: NO_HISTORY, logs, own: undefined };
}

function readHookReport(context: Context, task: Task, kind: AgentKind | undefined): HookReport {
  const { disk, home } = context;
  const record = readBusy(context, task.id);
  const file = disk.stat(taskPath(home, task.id, 'busy-state'));
  const ended = disk.stat(turnEndMarker(context, task))?.modifiedNs;
  const started = kind?.startMarker && disk.stat(kind.startMarker(home, task.id))?.modifiedNs;
  const known = {
    shownMs: file?.modifiedMs ?? 0,
    mark: `${started ?? [record?.generation, record?.seq, record?.epoch, ended].join('/')}`,
    hasBegun: record !== undefined && record.source !== LAUNCH_SOURCE && record.event !== 'session-start',
  };
  const report = (state: HookReport['state'], reason: string): HookReport => ({ ...known, state, reason });
  const fault = (reason: string): HookReport => ({ ...report('unknown', reason), fault: reason });

  if (kind?.source === undefined) return report('unknown', `${task.harness} gives no turn signal`);
  if (record === undefined && disk.stat(taskPath(home, task.id, 'busy-gen')) === undefined) {
    if (started === undefined) return report('unknown', 'it has no valid busy record');
    const hasEnded = ended !== undefined && ended >= started;
    return report(hasEnded ? 'idle' : 'busy', `its last model call has ${hasEnded ? '' : 'not '}ended`);
  }
  if (inspectReporter(context, task) === 'lost') return fault('its hooks cannot run');
  if (file?.size === 0) return fault('its hooks have lost a signal, and have given none since');
  if (record === undefined) return report('unknown', 'it has no valid busy record');
  if (record.source === LAUNCH_SOURCE)
    return report('unknown', 'its hooks have said nothing since its launch');
  if (record.source !== kind.source && !CORRECTORS.includes(record.source))
    return report('unknown', `its busy record is ${record.source}'s`);
  return { ...report(record.state, `its last signal was ${record.event}`), record };
}

/** For the watcher: renews hooks that are broken or could break, and does what they left undone. Returns their fault. */
export async function tendSignals(context: Context, task: Task): Promise<string | undefined> {
  renewHooks(context, task);
  const { hooks, logs } = readSignals(context, task);
  const { state, shownMs, ending } = logs.latest;
  if (state === 'idle' && hooks === undefined) markLoggedTurnEnd(context, task, logs.mark);
  if (state === 'idle' && hooks?.record?.state === 'busy' && shownMs > hooks.shownMs) {
    const event = { state, source: 'fm-recovery', event: 'log-closed' } as const;
    const isCorrected = await applyBusy(context, task.id, hooks.record.generation, event, hooks.record.seq);
    if (isCorrected && ending?.why !== 'interrupted') context.disk.touch(turnEndMarker(context, task));
  }
  return hooks?.fault;
}

function renewHooks(context: Context, task: Task): void {
  const health = inspectReporter(context, task);
  if (health === 'sound') return;
  const source = agentKindOf(findHarness(context, task.harness))?.source;
  const busyGeneration = readLine(context.disk, taskPath(context.home, task.id, 'busy-gen'));
  if (source === undefined || busyGeneration === '') return;
  if (health === 'lost') spoilBusy(context, task.id);
  writeReporter(context, task, { busyGeneration, source, turnEndMarker: turnEndMarker(context, task) });
}

/** The marker says which turn it stands for. */
function markLoggedTurnEnd(context: Context, task: Task, mark: string): void {
  const marker = turnEndMarker(context, task);
  const turn = `${task.generation} ${mark}`;
  if (readLine(context.disk, marker) !== turn && !context.host.signals?.marksTurnEnds(context, task))
    context.disk.replace(marker, `${turn}\n`);
}

export function turnEndMarker(context: Context, { id, generation }: Task): string {
  const marker = taskPath(context.home, id, 'turn-ended');
  return generation && context.host.signals?.turnEndsCarryGeneration(context)
    ? `${marker}.${generation}`
    : marker;
}
