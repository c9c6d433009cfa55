// Recoveries run as processes of their own, which outlive the watcher. It only starts them.
import { findAlive, type Identity } from '../../custody/identity.ts';
import { recoveryDue, startRecovery } from '../../recovery/due.ts';
import { waitFor } from '../../system/clock.ts';
import type { Task } from '../../task/task.ts';
import type { Agent } from '../../worker/agent.ts';
import { logTriage } from '../trouble.ts';
import type { Watch } from '../watch.ts';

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
