// A home at a glance. It takes no lock, writes nothing, and starts no program for any one task.
import { readComposer } from '../agents/screen.ts';
import { shareLogSearches } from '../agents/session-logs.ts';
import { findHarness } from '../agents/table.ts';
import { summarizeSync } from '../base-sync/store.ts';
import { readUnattendedGrant } from '../claims/authority.ts';
import { readHolder } from '../custody/owner-lock.ts';
import { readBacklog } from '../inbox/backlog.ts';
import { listPending, listRecords, recordPath } from '../inbox/records.ts';
import { summarizeSweep } from '../pr-sweep/sweep.ts';
import { summarize } from '../recovery/summary.ts';
import { messageOf } from '../system/errors.ts';
import { findRepository } from '../system/git.ts';
import type { Context } from '../task/home.ts';
import { attachCommand, readPanes } from '../task/pane.ts';
import { taskPath } from '../task/paths.ts';
import { lastStatusLine } from '../task/status-log.ts';
import { listTaskIds, loadRecord, type Task } from '../task/task.ts';
import { readWakes } from '../task/wake-queue.ts';
import { beacon, watcherLock } from '../watch/lock.ts';
import { readWatchSettings } from '../watch/settings.ts';
import { type Agent, observeAgent, takeSnapshot } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { formatAge } from './page.ts';
import { judgeTask, STATES, type TaskFacts } from './verdict.ts';
import type { FleetStatus, FleetTask, WatcherStatus } from './views.schema.ts';
import { newsAmong } from './wakes.ts';

const MAX_STATUS_LENGTH = 1000;

export async function readFleetStatus(context: Context): Promise<FleetStatus> {
  shareLogSearches(context);
  const watcher = readWatcher(context);
  const wakes = newsAmong(readWakes(context));
  const unread = new Set(wakes.map(({ key }) => key));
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
  const snapshot = await takeSnapshot(context, records, { isOnlyShown: true });
  const agents = new Map(records.map((task) => [task, observeAgent(context, task, snapshot)]));
  const dialogs = await findDialogs(context, agents);
  for (const [task, agent] of agents) {
    const recoveryUnread = unread.has(`recovery:${task.id}`);
    const known = { dialog: dialogs.questions.get(task), recoveryUnread, watched: isWatching(watcher) };
    guarded(task.id, () => {
      const row = describeTask(context, task, agent, known);
      const mayBeAsking = dialogs.problem !== undefined && agent.state === 'alive' && row.state === 'ok';
      const why = `its screen could not be read: ${dialogs.problem}`;
      tasks.push(mayBeAsking ? { ...row, state: 'unknown', why, next_action: attachCommand(task) } : row);
    });
  }
  return { home: context.home.directory, watcher, wakes: wakes.length, tasks: tasks.sort(byUrgency) };
}

export function byUrgency(one: FleetTask, other: FleetTask): number {
  return STATES.indexOf(one.state) - STATES.indexOf(other.state);
}

function describeTask(
  context: Context,
  task: Task,
  agent: Agent,
  known: Pick<TaskFacts, 'dialog' | 'recoveryUnread' | 'watched'>,
): FleetTask {
  const { clock, disk } = context;
  const repository = task.worktree === '' ? undefined : findRepository(disk, task.worktree);
  const [oldest] = listPending(context, task.id);
  const sentMs = oldest && disk.stat(recordPath(context, task.id, oldest))?.modifiedMs;
  const shown = {
    worker: summarize(context, task, agent),
    pending_seconds: sentMs === undefined ? null : Math.max(0, Math.floor((clock.now() - sentMs) / 1000)),
    last_status: lastStatusLine(context, task.id).slice(0, MAX_STATUS_LENGTH),
    base_sync: (repository && summarizeSync(context, repository)) ?? null,
    pr_sweep: (repository && summarizeSweep(context, repository)) ?? null,
  };
  const ladder = oldest && readBacklog(context, task, agent)?.ladder;
  const verdict = judgeTask({
    ...shown,
    ...known,
    task,
    ringFailed: Boolean(ladder?.unanswered || ladder?.cause),
    exited: wasExited(context, task),
    answered: shown.last_status !== '' && wasAnswered(context, task.id),
    standalone: context.host.upkeep === undefined,
  });
  return { task: task.id, ...verdict, ...shown };
}

function wasAnswered(context: Context, id: string): boolean {
  const { disk, home } = context;
  const newest = listRecords(context, id).at(-1);
  const sentNs = newest && disk.stat(recordPath(context, id, newest))?.modifiedNs;
  return sentNs !== undefined && sentNs > (disk.stat(taskPath(home, id, 'status'))?.modifiedNs ?? 0n);
}

export function unreadable(task: string, why: string): FleetTask {
  const nothing = { worker: null, pending_seconds: null, last_status: '', base_sync: null, pr_sweep: null };
  return { task, state: 'needs-you', why, next_action: 'fm-custody doctor', ...nothing };
}

interface Dialogs {
  /** What each agent that waits in a dialog is asking. */
  readonly questions: Map<Task, string>;
  /** Why the screens could not be read, if they could not. */
  readonly problem?: string;
}

/** The screens come in a few calls for all of the agents. */
async function findDialogs(context: Context, agents: ReadonlyMap<Task, Agent>): Promise<Dialogs> {
  const live = [...agents].flatMap(([task, { state, pane }]) =>
    state === 'alive' && pane ? { task, pane } : [],
  );
  const panes = live.map(({ pane }) => pane);
  const questions = new Map<Task, string>();
  try {
    const screens = await readPanes(context, panes, { styled: true });
    for (const { task, pane } of live) {
      const question = dialogOn(context, task, screens.get(pane) ?? '');
      if (question !== undefined) questions.set(task, question);
    }
    return { questions };
  } catch (error) {
    return { questions, problem: messageOf(error) };
  }
}

function dialogOn(context: Context, task: Task, screen: string): string | undefined {
  try {
    const harness = findHarness(context, task.harness);
    const reading = harness && readComposer(harness, screen);
    if (reading?.state !== 'dialog') return undefined;
    return reading.text.split('\n').find((line) => line.includes('?')) ?? reading.text.slice(-200);
  } catch {
    // A damaged harness row is reported with the task.
    return undefined;
  }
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
