// A home at a glance. It takes no lock, writes nothing, and starts no program for any one task.

import { shareLogSearches } from '../../agents/session-logs.ts';
import { summarizeSync } from '../../base-sync/store.ts';

import { listPending, listRecords, recordPath } from '../../inbox/records.ts';
import { summarizeSweep } from '../../pr-sweep/sweep.ts';
import { attachCommand } from '../../recovery/next-action.ts';
import { summarize } from '../../recovery/summary.ts';
import { messageOf } from '../../system/errors.ts';
import { findRepository } from '../../system/git-directory.ts';
import type { Context } from '../../task/home.ts';
import { taskPath } from '../../task/paths.ts';
import { lastStatusLine } from '../../task/status-log.ts';
import { listTaskIds, loadRecord, type Task } from '../../task/task.ts';
import { readWakes } from '../../task/wake-queue.ts';
import { type Agent, observeAgent, surveyFleet } from '../../worker/agent.ts';
import { wasExited } from '../../worker/binding.ts';
import { newsAmong } from '../news.ts';
import { findDialogs } from './dialogs.ts';
import type { Fleet, FleetTask } from './fleet.schema.ts';
import { findWorkersServer } from './server.ts';
import { type Facts, judgeTask, STATES } from './verdict.ts';
import { isWatching, readWatcher } from './watcher.ts';

const MAX_STATUS_LENGTH = 1000;

export async function readFleetStatus(context: Context): Promise<Fleet> {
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
  const onServer = { ...context, tmux: await findWorkersServer(context, records) };
  const survey = await surveyFleet(onServer);
  const agents = new Map(records.map((task) => [task, observeAgent(context, task, survey)]));
  const dialogs = await findDialogs(onServer, agents);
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
  known: Pick<Facts, 'dialog' | 'recoveryUnread' | 'watched'>,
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
  const verdict = judgeTask({
    ...shown,
    ...known,
    task,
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
