// Each pass tends every worker: its signals, its death, its doorbells and its recovery.

import { findAlive, type Identity } from '../custody/identity.ts';
import { tendLadder } from '../inbox/backlog.ts';
import { recoveryDue, startRecovery } from '../recovery/due.ts';
import { waitFor } from '../system/clock.ts';
import { messageOf } from '../system/errors.ts';
import { isReserved } from '../task/custody.ts';
import { controlLock, spawnLock } from '../task/locks.ts';
import { endpointProblem, findTask, isLocalWorker, type Task } from '../task/task.ts';
import { type Agent, isGone, observeAgent, type Snapshot } from '../worker/agent.ts';
import { exitStatusOf } from '../worker/launcher.ts';
import { readWorkerRecord, wasExited } from '../worker/record.ts';
import { tendSignals } from '../worker/signals.ts';
import { type Marker, marker } from './marker.ts';
import { guarded, logTriage, troubleWith } from './trouble.ts';
import type { Finding, Watch } from './watch.ts';
import { staleFinding } from './watch.ts';

/** What the pane observer should make of a task's terminal. */
export type Presence = 'present' | 'gone' | 'changing';

const MIN_REVISIT_MS = 20;

export class WorkerObserver {
  /** The generation in which each task's agent has been seen running. */
  private readonly seenAlive = new Map<string, string>();

  constructor(
    private readonly watch: Watch,
    private readonly recoveries: Recoveries,
  ) {}

  /** Every task is tended before anything is reported, because a blocking watcher ends with its first report. */
  async *observe(
    tasks: readonly Task[],
    snapshot: Snapshot,
    presence = new Map<string, Presence>(),
  ): AsyncGenerator<Finding> {
    const findings: Finding[] = [];
    for (const task of tasks) {
      const tending = guarded(this.watch, `the worker of ${task.id}`, () =>
        this.tend(task, snapshot, presence),
      );
      for await (const finding of tending) findings.push(finding);
    }
    yield* this.watch.mode === 'block' ? together(findings) : findings;
  }

  private async *tend(
    task: Task,
    snapshot: Snapshot,
    presence: Map<string, Presence>,
  ): AsyncGenerator<Finding> {
    const { watch } = this;
    if (endpointProblem(task) !== undefined && isLocalWorker(task)) return;
    const isChanging = isInTransition(watch, task.id);
    const agent = observeAgent(watch, task, snapshot);
    if (agent.state === 'alive') {
      this.seenAlive.set(task.id, task.generation);
      forgetDeath(watch, task.id);
      const fault = isChanging ? undefined : await tendSignals(watch, task).catch(messageOf);
      if (fault) yield* troubleWith(watch, `the turns of ${task.id}`, fault);
    }
    const graceLeft =
      this.seenAlive.get(task.id) === task.generation ? 0 : launchGraceLeft(watch, task, agent);
    const hasEnded = !isChanging && graceLeft === 0 && isGone(agent) && isLocalWorker(task);
    presence.set(task.id, isChanging ? 'changing' : hasEnded ? 'gone' : 'present');
    if (graceLeft > 0) this.revisit(task, graceLeft);
    // Before a recovery is started, which would make the death look like its own doing.
    const death = hasEnded ? findDeath(watch, task, agent) : undefined;
    if (death) yield death;
    if (graceLeft > 0 && !isChanging) return;
    yield* this.climbLadder(task, agent);
    this.revisit(task, await this.recoveries.startIfDue(task, agent));
  }

  private async *climbLadder(task: Task, agent: Agent): AsyncGenerator<Finding> {
    const { ring, wake, dueInMs } = await tendLadder(this.watch, task, agent);
    this.revisit(task, dueInMs);
    if (ring)
      logTriage(
        this.watch,
        `steer-inbox delivery attempt: ${task.id} ${ring.record} ${ring.outcome}: ${ring.detail}`,
      );
    if (wake === undefined) return;
    const { reason, markReported } = wake;
    yield {
      reason,
      wakes: [{ kind: 'stale', key: task.window, payload: reason }],
      commit: markReported,
      tasks: [task.id],
    };
  }

  private revisit({ id }: Task, inMs: number | undefined): void {
    if (inMs !== undefined) this.watch.agenda.add('worker', id, Math.max(MIN_REVISIT_MS, inMs));
  }
}

/** After a reboot every worker is gone. That is one wake with a row for each, not a wake for each. */
function together(findings: readonly Finding[]): Finding[] {
  const commit = async (): Promise<void> => {
    for (const finding of findings) await finding.commit?.();
  };
  const wakes = findings.flatMap((finding) => finding.wakes);
  return findings.slice(0, 1).map((first) => ({ ...first, wakes, commit }));
}

// A worker that dies or loses its window is reported at once, and once.

const PREFIX = '.gone-';
/** FirstMate's own spawn returns as soon as it has typed the launch line, and leaves the pane at a shell. */
const LAUNCH_GRACE_MS = 30_000;

/** Someone is starting, stopping or removing the worker, so whatever its pane shows is no news. */
function isInTransition(watch: Watch, id: string): boolean {
  const { home, locks } = watch;
  return locks.isHeld(controlLock(home, id)) || locks.isHeld(spawnLock(home, id)) || isReserved(watch, id);
}

/** Milliseconds for which an empty pane may still be an agent that has yet to start. */
function launchGraceLeft(watch: Watch, task: Task, agent: Agent): number {
  if (agent.state !== 'dead' || readWorkerRecord(watch, task)) return 0;
  return Math.max(0, LAUNCH_GRACE_MS - marker(watch, `${task.id}.meta`).age());
}

/** For an agent that was seen to be gone. */
function findDeath(watch: Watch, task: Task, agent: Agent): Finding | undefined {
  if (isReportedGone(watch, task) || wasExited(watch, task)) return undefined;
  // A relaunch or a teardown may have begun, or even ended, since the record was read.
  if (isInTransition(watch, task.id) || findTask(watch, task.id)?.generation !== task.generation)
    return undefined;
  const status = exitStatusOf(watch, task);
  const what = `${agent.reason}${status && agent.state === 'dead' ? ` with status ${status}` : ''}`;
  const next = `its work is untouched, and \`fm-control ${task.id} status\` says what comes next`;
  return staleFinding(task.id, task.window, `${what}; ${next}`, () =>
    goneMarker(watch, task.id).write(`${task.generation}\n`),
  );
}

export function isReportedGone(watch: Watch, { id, generation }: Task): boolean {
  const reported = goneMarker(watch, id);
  return reported.exists() && reported.text() === generation;
}

function forgetDeath(watch: Watch, id: string): void {
  goneMarker(watch, id).remove();
}

/** Among these names in state/, drops the markers of tasks that have been torn down. */
export function forgetRemovedTasks(watch: Watch, names: readonly string[]): void {
  for (const id of names.flatMap((name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : [])))
    if (!marker(watch, `${id}.meta`).exists()) forgetDeath(watch, id);
}

function goneMarker(watch: Watch, id: string): Marker {
  return marker(watch, PREFIX + id);
}

// Recoveries run as processes of their own, which outlive the watcher. It only starts them.

/** A pass that has just released the control lock, which is a file event, is about to end. */
const STILL_RUNNING_MS = 100;
const SETTLE_TIMEOUT_MS = 600_000;

export class Recoveries {
  private readonly started = new Map<string, Identity | undefined>();

  constructor(private readonly watch: Watch) {}

  /** Returns when to look again, if time alone can make a difference. */
  async startIfDue(task: Task, agent: Agent): Promise<number | undefined> {
    const { watch } = this;
    const due = recoveryDue(watch, task, agent);
    if (!due.now) return due.dueInMs;
    if (this.isRunning(task.id)) return STILL_RUNNING_MS;
    this.started.set(task.id, await startRecovery(watch, task.id, watch.authority, due));
    logTriage(watch, `started fm-control ${task.id} recover`);
    return due.dueInMs;
  }

  /** A pass ends once its successor is bound, or it has given up. */
  async settle(): Promise<void> {
    await waitFor(
      this.watch.clock,
      SETTLE_TIMEOUT_MS,
      () => ![...this.started.keys()].some((id) => this.isRunning(id)),
    );
  }

  private isRunning(id: string): boolean {
    const identity = this.started.get(id);
    return identity !== undefined && findAlive(this.watch.processes, identity) !== undefined;
  }
}
