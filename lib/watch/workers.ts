// Each pass tends every worker: its signals, its death, its doorbells and its recovery.

import { delegate, refuseGateAgent } from '../claims/authority.ts';
import { findAlive, type Identity } from '../custody/identity.ts';
import { tendLadder } from '../inbox/backlog.ts';
import { type Due, keepTime, recoveryDue, startRecovery } from '../recovery/due.ts';
import { detect } from '../recovery/kinds/table.ts';
import { alertOnce } from '../recovery/notices.ts';
import type { Observation } from '../recovery/observe.ts';
import { readTaskFacts } from '../recovery/summary.ts';
import { judgeTask } from '../recovery/verdict.ts';
import { waitFor } from '../system/clock.ts';
import { messageOf } from '../system/errors.ts';
import { isReserved } from '../task/custody.ts';
import { isFollowed, summarizeFollowing } from '../task/following.ts';
import { detachOwn } from '../task/home.ts';
import { controlLock, followLock, spawnLock } from '../task/locks.ts';
import { RecentMap } from '../task/recent.ts';
import { durationSetting } from '../task/settings.ts';
import { endpointProblem, findTask, isLocalWorker, type Task } from '../task/task.ts';
import { noteStatusLines } from '../task/timeline.ts';
import { type Agent, isGone, observeAgent, type Snapshot } from '../worker/agent.ts';
import { readExit } from '../worker/launcher.ts';
import { readWorkerRecord, wasExited } from '../worker/record.ts';
import { findDialogs } from '../worker/screen.ts';
import { tendSignals } from '../worker/signals.ts';
import { beacon } from './lock.ts';
import { type Marker, marker } from './marker.ts';
import { guarded, logTriage, troubleWith } from './trouble.ts';
import type { Finding, Watch } from './watch.ts';
import { staleFinding } from './watch.ts';

/** What the pane observer should make of a task's terminal. */
export type Presence = 'present' | 'gone' | 'changing';

const MIN_REVISIT_MS = 20;

export class WorkerObserver {
  /** The generation in which each task's agent has been seen running. */
  private readonly seenAlive = new RecentMap<string>();

  constructor(
    private readonly watch: Watch,
    private readonly recoveries: Recoveries,
  ) {}

  /** Every task is tended before anything is reported, because a blocking watcher ends with its first report. */
  async *observe(
    tasks: readonly Task[],
    snapshot: Snapshot,
    presence = new Map<string, Presence>(),
    observations: Observation[] = [],
  ): AsyncGenerator<Finding> {
    const findings: Finding[] = [];
    for (const task of tasks) {
      try {
        for await (const finding of this.tend(task, snapshot, presence, observations)) findings.push(finding);
      } catch (error) {
        findings.push(
          ...(await troubleWithTask(this.watch, task.id, `the worker of ${task.id}`, messageOf(error))),
        );
      }
    }
    for await (const finding of guarded(this.watch, 'the alerts', () => this.alert(observations)))
      findings.push(finding);
    yield* this.watch.mode === 'block' ? together(findings) : findings;
  }

  private async *tend(
    task: Task,
    snapshot: Snapshot,
    presence: Map<string, Presence>,
    observations: Observation[],
  ): AsyncGenerator<Finding> {
    const { watch } = this;
    if (endpointProblem(task) !== undefined && isLocalWorker(task)) return;
    const isChanging = isInTransition(watch, task.id);
    if (!isChanging) noteStatusLines(watch, task.id);
    const agent = observeAgent(watch, task, snapshot);
    if (agent.state === 'alive') {
      this.seenAlive.set(task.id, task.generation);
      goneMarker(watch, task.id).remove();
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
    const seen = keepTime(watch, task, agent);
    this.revisit(task, await this.recoveries.startIfDue(seen));
    if (!isChanging) observations.push(seen);
  }

  /** In a home that stands alone, a person hears of every verdict. A supervisor is woken for what it could not see. */
  private async *alert(observations: readonly Observation[]): AsyncGenerator<Finding> {
    const { watch } = this;
    const standalone = watch.host.upkeep === undefined;
    const shown = observations.filter(
      ({ activity }) => standalone || activity.question || activity.ending?.trouble,
    );
    // Any other dialog is met before anything is typed.
    const starting = shown.filter(({ activity }) => activity.state === 'unknown');
    const { questions } = await findDialogs(watch, new Map(starting.map(({ task, agent }) => [task, agent])));
    for (const seen of shown) {
      const known = { dialog: questions.get(seen.task), recoveryUnread: false, watched: true, standalone };
      try {
        const verdict = judgeTask({ ...readTaskFacts(watch, seen), ...known, seen });
        const wakes = verdict.state === 'needs-you' && verdict.news?.code === detect(seen)?.code;
        await alertOnce(watch, seen.task.id, verdict, wakes);
        const leftMs = Date.parse(verdict.until ?? '') - watch.clock.now();
        if (leftMs > 0) this.revisit(seen.task, leftMs);
      } catch (error) {
        yield* await troubleWithTask(watch, seen.task.id, `the verdict on ${seen.task.id}`, messageOf(error));
      }
    }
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

/** A task that cannot be looked at needs a person too, once that has lasted. */
export async function troubleWithTask(
  watch: Watch,
  id: string,
  subject: string,
  why: string,
): Promise<Finding[]> {
  const findings = troubleWith(watch, subject, why);
  const verdict = {
    state: 'needs-you',
    why,
    next_action: 'fm-custody doctor',
    news: { code: 'fault', subject: why },
  } as const;
  // The same trouble may keep the alert from being stored. The wake goes out regardless.
  if (findings.length > 0) await alertOnce(watch, id, verdict, false).catch(() => {});
  return findings;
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
  const status = readExit(watch, task)?.status;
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

/** Among these names in state/, drops the markers of tasks that have been torn down. */
export function forgetRemovedTasks(watch: Watch, names: readonly string[]): void {
  for (const id of names.flatMap((name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : [])))
    if (!marker(watch, `${id}.meta`).exists()) goneMarker(watch, id).remove();
}

function goneMarker(watch: Watch, id: string): Marker {
  return marker(watch, PREFIX + id);
}

// Recoveries run as processes of their own, which outlive the watcher. It only starts them.

/** A pass that has just released the control lock, which is a file event, is about to end. */
const STILL_RUNNING_MS = 100;
/** A crew that fails together would otherwise take the machine down as it comes back. */
const MAX_RUNNING = 4;
const SETTLE_TIMEOUT_MS = 600_000;

export class Recoveries {
  private readonly running = new Map<string, Identity>();
  /** In the order in which they came due. */
  private readonly waiting = new Map<string, Due>();

  constructor(private readonly watch: Watch) {}

  /** Returns when to look again, if time alone can make a difference. */
  async startIfDue(seen: Observation): Promise<number | undefined> {
    const { id } = seen.task;
    const due = recoveryDue(this.watch, seen);
    if (!due.now) this.waiting.delete(id);
    else if (this.isRunning(id)) return STILL_RUNNING_MS;
    else this.waiting.set(id, due);
    await this.startWaiting();
    return due.dueInMs;
  }

  /** What stirs a task during a pass is that pass's doing, so between polls it is looked at only afterwards. */
  postponesLook(id: string): boolean {
    const isRunning = this.isRunning(id);
    if (isRunning) this.watch.agenda.add('worker', id, STILL_RUNNING_MS * 2);
    return isRunning;
  }

  /** True once none is left waiting. */
  async startWaiting(): Promise<boolean> {
    const { watch, running, waiting } = this;
    for (const [id, due] of waiting) {
      if ([...running.keys()].filter((other) => this.isRunning(other)).length >= MAX_RUNNING) break;
      waiting.delete(id);
      const identity = await startRecovery(watch, id, watch.authority, due);
      if (identity) running.set(id, identity);
      logTriage(watch, `started fm-control ${id} recover`);
    }
    if (waiting.size > 0) watch.agenda.add('recoveries', '', STILL_RUNNING_MS);
    return waiting.size === 0;
  }

  /** For a watcher that makes one pass. It keeps the home meanwhile, so that no other starts more. */
  async startAll(): Promise<void> {
    await waitFor(this.watch.clock, SETTLE_TIMEOUT_MS, () => {
      beacon(this.watch).touch();
      return this.startWaiting();
    });
  }

  /** A pass ends once its successor is bound, or it has given up. */
  async settle(): Promise<void> {
    await waitFor(
      this.watch.clock,
      SETTLE_TIMEOUT_MS,
      () => ![...this.running.keys()].some((id) => this.isRunning(id)),
    );
  }

  private isRunning(id: string): boolean {
    const identity = this.running.get(id);
    if (identity && findAlive(this.watch.processes, identity)) return true;
    this.running.delete(id);
    return false;
  }
}

// Following is done by a process of its own, which outlives the watcher. The watcher only starts it.

/** With no task followed, it touches nothing. */
export async function startFollowing(watch: Watch, tasks: readonly Task[]): Promise<void> {
  const followed = tasks.filter(isFollowed);
  if (followed.length === 0) return;
  const lastPass = marker(watch, '.last-follow');
  if (lastPass.age() < durationSetting(watch.env, 'FM_FOLLOW_SECS')) return;
  if (watch.locks.isHeld(followLock(watch.home, 'look'))) return;
  lastPass.touch();
  if (followed.every((task) => summarizeFollowing(watch, task)?.state === 'merged')) return;
  // The pass starts in the home, and so cannot see for itself where we were started.
  await refuseGateAgent(watch);
  await detachOwn(watch, 'fm-custody', 'follow', `--on-behalf=${delegate(watch.authority)}`);
}
