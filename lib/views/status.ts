// A home at a glance. It takes no lock, writes nothing, and starts no program for any one task.

import { shareLogSearches } from '../agents/session-logs.ts';
import { readUnattendedGrant } from '../claims/authority.ts';
import { readHolder } from '../custody/owner-lock.ts';
import { type Observation, observe } from '../recovery/observe.ts';
import { readTaskFacts } from '../recovery/summary.ts';
import { type Facts, judgeTask, STATES } from '../recovery/verdict.ts';
import { messageOf } from '../system/errors.ts';
import { excerpt, formatAge } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { watcherLock } from '../task/locks.ts';
import { attachCommand } from '../task/pane.ts';
import { taskPath } from '../task/paths.ts';
import { lastStatusLine } from '../task/status-log.ts';
import { listTaskIds, loadRecord, type Task } from '../task/task.ts';
import { readWakes } from '../task/wake-queue.ts';
import { beacon } from '../watch/lock.ts';
import { readWatchSettings } from '../watch/settings.ts';
import { type Agent, observeAgent, takeSnapshot } from '../worker/agent.ts';
import { findDialogs } from '../worker/screen.ts';
import type { FleetStatus, FleetTask, WatcherStatus } from './views.schema.ts';
import { newsAmong } from './wakes.ts';

const MAX_STATUS_LENGTH = 1000;
// Hooks tell the time in whole seconds.
const SAME_MOMENT_MS = 1000;

export async function readFleetStatus(context: Context): Promise<FleetStatus> {
  shareLogSearches(context);
  const watcher = readWatcher(context);
  const wakes = newsAmong(readWakes(context));
  const tasks: FleetTask[] = [];
  const guarded = (id: string, read: () => void): void => {
    try {
      read();
    } catch (error) {
      // A task that was retired while we looked is not damaged.
      if (context.disk.stat(taskPath(context.home, id, 'meta'))) tasks.push(unreadable(id, messageOf(error)));
    }
  };

  const records: Task[] = [];
  for (const id of listTaskIds(context)) guarded(id, () => records.push(loadRecord(context, id)));
  const snapshot = await takeSnapshot(context, records);
  const agents = new Map(records.map((task) => [task, observeAgent(context, task, snapshot)]));
  const describe = await describer(context, agents, watcher, wakes);
  for (const [task, agent] of agents)
    guarded(task.id, () => tasks.push(describe(observe(context, task, agent))));
  return { home: context.home.directory, watcher, wakes: wakes.length, tasks: tasks.sort(byUrgency) };
}

/** The row that the fleet's status has for this worker. */
export async function readTaskStatus(context: Context, seen: Observation): Promise<FleetTask> {
  return (await describer(context, new Map([[seen.task, seen.agent]])))(seen);
}

/** Reads at once what the rows of these workers need from the home and the terminal. */
async function describer(
  context: Context,
  agents: Map<Task, Agent>,
  watcher = readWatcher(context),
  wakes = newsAmong(readWakes(context)),
): Promise<(seen: Observation) => FleetTask> {
  const unread = new Set(wakes.map(({ key }) => key));
  const dialogs = await findDialogs(context, agents);
  return (seen) => {
    const { task, agent } = seen;
    const recoveryUnread = unread.has(`recovery:${task.id}`);
    const known = { dialog: dialogs.questions.get(task), recoveryUnread, watched: isWatching(watcher) };
    const row = describeTask(context, seen, known);
    const mayBeAsking =
      dialogs.problem !== undefined && agent.state === 'alive' && ['ok', 'waiting'].includes(row.state);
    const why = `its screen could not be read: ${dialogs.problem}`;
    return mayBeAsking ? { ...row, state: 'unknown', why, next_action: attachCommand(task) } : row;
  };
}

export function byUrgency(one: FleetTask, other: FleetTask): number {
  return STATES.indexOf(one.state) - STATES.indexOf(other.state);
}

function describeTask(
  context: Context,
  seen: Observation,
  known: Pick<Facts, 'dialog' | 'recoveryUnread' | 'watched'>,
): FleetTask {
  const { task, backlog, nowMs } = seen;
  const facts = readTaskFacts(context, seen);
  const { news: _, ...verdict } = judgeTask({
    ...facts,
    ...known,
    seen,
    standalone: context.host.upkeep === undefined,
  });
  return {
    task: task.id,
    ...verdict,
    ...facts,
    pending_seconds: backlog ? Math.max(0, Math.floor((nowMs - backlog.writtenMs) / 1000)) : null,
    last_status: lastStatusLine(context, task.id).slice(0, MAX_STATUS_LENGTH),
    ...lastSeen(seen),
  };
}

function lastSeen({ activity, said, nowMs }: Observation): Pick<FleetTask, 'last_seen'> {
  const { calledMs = 0, movedMs = 0, endedMs = 0, ending } = activity;
  const deeds: [number, string][] = [
    [endedMs, ending?.text ? `said ${excerpt(ending.text)}` : 'ended a turn'],
    [said.word ? said.writtenMs : 0, `reported ${excerpt(said.word?.text ?? '')}`],
    [movedMs, 'took a step'],
    [calledMs, 'called its model'],
  ];
  const [atMs, what] = deeds.reduce((latest, deed) => (deed[0] > latest[0] + SAME_MOMENT_MS ? deed : latest));
  return atMs === 0 ? {} : { last_seen: { what, seconds: Math.max(0, Math.floor((nowMs - atMs) / 1000)) } };
}

export function unreadable(task: string, why: string): FleetTask {
  const nothing = { worker: null, pending_seconds: null, last_status: '', base_sync: null, pr_sweep: null };
  return { task, state: 'needs-you', why, next_action: 'fm-custody doctor', ...nothing };
}

// Cron starts a pass each minute.
const SCHEDULE_GAP_MS = 150_000;

export function readWatcher(context: Context): WatcherStatus {
  const holder = readHolder(context, watcherLock(context.home).path);
  const ageMs = beacon(context).age();
  const last_pass_seconds = ageMs === Infinity ? null : Math.floor(ageMs / 1000);
  const start = context.host.upkeep?.startWatcher ?? 'fm-watch --follow';
  if (holder?.alive) {
    const isStuck = last_pass_seconds !== null && ageMs >= readWatchSettings(context).beaconGrace;
    return { state: isStuck ? 'stuck' : 'running', pid: holder.pid ?? null, last_pass_seconds, start };
  }
  const isScheduled = !holder && ageMs < SCHEDULE_GAP_MS && readUnattendedGrant(context) !== undefined;
  return { state: isScheduled ? 'scheduled' : 'absent', pid: null, last_pass_seconds, start };
}

function isWatching({ state }: WatcherStatus): boolean {
  return state === 'running' || state === 'scheduled';
}

export function describeWatcher({ state, pid, last_pass_seconds: age }: WatcherStatus): string {
  switch (state) {
    case 'running':
      return `the watcher is running (pid ${pid})`;
    case 'scheduled':
      return `no watcher is running now; the last pass was ${formatAge(age ?? 0)} ago`;
    case 'stuck':
      return `the watcher (pid ${pid}) has made no pass for ${formatAge(age ?? 0)}`;
    case 'absent':
      return 'no watcher is running, so nothing is rung again or recovered';
  }
}

/** Undefined while the home is being watched. */
export function watcherRemedy(watcher: WatcherStatus): string | undefined {
  if (isWatching(watcher)) return undefined;
  return watcher.state === 'stuck' ? `end pid ${watcher.pid}, then: ${watcher.start}` : watcher.start;
}
