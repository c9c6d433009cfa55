// Status lines and turn ends: wait for the turn, then surface, batch or absorb.

import type { Instant } from '../../system/clock.ts';
import { markSeen } from '../../task/seen.ts';
import type { Task } from '../../task/task.ts';
import { isTaskId } from '../../task/task.ts';
import { readTurn } from '../../worker/turn.ts';
import { crewState } from '../crew.ts';
import { soundTask } from '../fleet.ts';
import { logTriage } from '../logs.ts';
import { isAway, marker } from '../marker.ts';
import { markSurfaced } from '../status.ts';
import { guarded } from '../trouble.ts';
import type { Finding, Watch } from '../watch.ts';
import { isStillChurning } from './churn.ts';
import { classifySignal, type News } from './classify.ts';
import { deferEchoes, echoWindow } from './echo-batch.ts';
import { type SignalFile, signalFinding, unseenSignals } from './files.ts';
import { remainingGrace } from './grace.ts';

interface Signal extends SignalFile, News {
  readonly task: Task | undefined;
}

/** Every row of a wake repeats all its paths, so a wake of the whole fleet would be quadratic. */
const TASKS_PER_WAKE = 32;

export class SignalObserver {
  private readonly waitingSince = new Map<string, Instant>();

  constructor(private readonly watch: Watch) {}

  async *observe(ids: readonly string[], known?: ReadonlyMap<string, Task>): AsyncGenerator<Finding> {
    const { watch } = this;
    const ready: Signal[][] = [];
    for (const id of ids.filter(isTaskId)) {
      yield* guarded(watch, `the status of ${id}`, () => {
        const signals = this.takeReady(id, known ? known.get(id) : soundTask(watch, id));
        if (signals.length > 0) ready.push(signals);
        return [];
      });
    }
    for (let next = 0; next < ready.length; next += TASKS_PER_WAKE)
      yield* triage(watch, ready.slice(next, next + TASKS_PER_WAKE).flat());
  }

  isWaiting(id: string): boolean {
    return this.waitingSince.has(id);
  }

  private takeReady(id: string, task: Task | undefined): Signal[] {
    const { watch } = this;
    const files = unseenSignals(watch, id, task);
    const left = files.length === 0 || watch.mode === 'once' ? 0 : this.graceLeft(id, task, files);
    if (left > 0) {
      watch.agenda.add('signals', id, left);
      return [];
    }
    this.waitingSince.delete(id);
    return files.map((file) => ({ ...file, ...classifySignal(watch, file, task), task }));
  }

  private graceLeft(id: string, task: Task | undefined, files: readonly SignalFile[]): number {
    const { watch } = this;
    const since = this.waitingSince.get(id) ?? watch.clock.mark();
    this.waitingSince.set(id, since);
    // A file's own age counts too, or watchers that keep being restarted would never get to the end.
    const ages = files.map(({ name }) => marker(watch, name).age());
    return remainingGrace({
      graceMs: watch.settings.signalGrace,
      waitedMs: Math.max(watch.clock.since(since), ...ages),
      statusAt: files.find(({ isStatus }) => isStatus)?.found.modifiedNs,
      turnEndAt: files.find(({ isStatus }) => !isStatus)?.found.modifiedNs,
      isStatusEmpty: files.some(({ isStatus, found }) => isStatus && found.size === 0),
      turn: task ? readTurn(watch, task).state : 'unknown',
      quietMs: Math.min(marker(watch, `${id}.busy-state`).age(), ...ages),
    });
  }
}

async function* triage(watch: Watch, signals: readonly Signal[]): AsyncGenerator<Finding> {
  const names = signals.map(({ name }) => name);
  const decisions = signals.filter(({ decision }) => decision).map(({ name }) => name);
  const finding = signalFinding(watch, names, decisions);
  const absorb = (): void => {
    for (const { name, found } of signals) markSeen(watch, name, found);
  };
  const commit = (): void => {
    absorb();
    for (const { id, isStatus, found } of signals)
      if (isStatus && found.kind === 'file') markSurfaced(watch, id);
  };
  if (isAway(watch)) yield { ...finding, commit };
  else if (await isBenign(watch, signals)) {
    absorb();
    logTriage(watch, `absorbed benign ${finding.reason}`);
  } else if (echoWindow(watch) > 0 && !signals.some(({ urgent }) => urgent)) {
    deferEchoes(watch, names);
    commit();
  } else yield { ...finding, commit };
}

/** A routine signal is dropped only on proof that its worker is still at work. */
async function isBenign(watch: Watch, signals: readonly Signal[]): Promise<boolean> {
  if (signals.some(({ actionable }) => actionable)) return false;
  const onlyTurnEnds = !signals.some(({ isStatus }) => isStatus);
  const stopped: Task[] = [];
  for (const [id, task] of new Map(signals.map(({ id, task }) => [id, task]))) {
    if ((await crewState(watch, id, task)).verdict === 'working') continue;
    if (task === undefined || !onlyTurnEnds) return false;
    stopped.push(task);
  }
  return stopped.length === 0 || isStillChurning(watch, stopped);
}
