import { tendLadder } from '../../inbox/backlog.ts';
import { messageOf } from '../../system/errors.ts';
import { endpointProblem, isLocalWorker, type Task } from '../../task/task.ts';
import { type Agent, isGone, observeAgent, type Snapshot } from '../../worker/agent.ts';
import { tendSignals } from '../../worker/signals.ts';
import { guarded, logTriage, troubleWith } from '../trouble.ts';
import type { Finding, Watch } from '../watch.ts';
import { findDeath, forgetDeath, isInTransition, launchGraceLeft } from './deaths.ts';
import type { Recoveries } from './recoveries.ts';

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
