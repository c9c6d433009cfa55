// Which tasks a poll may pass over. What a worker does shows as a file event, in the size of its log, or in the end of
// its process. One that has shown none of these for some polls is looked at only in its turn, as a backstop.
// So is one whose turn has merely gone on since the last poll. It is looked at again as soon as a poll finds no new step.
import { type History, rereadHistory } from '../agents/events.ts';
import type { Observation } from '../recovery/observe.ts';
import type { Task } from '../task/task.ts';
import type { Activity } from '../worker/activity.ts';
import { signalFiles } from '../worker/signals.ts';
import type { Watch } from './watch.ts';

interface Entry {
  readonly task: Task;
  readonly pid: number;
  readonly files: readonly string[];
  readonly stamp: string;
  readonly situation: string;
  readonly quietPolls: number;
  /** It had taken a step since the look before. */
  readonly isMoving: boolean;
  movedMs: number;
}

// A pane is judged once it has been found the same twice.
const POLLS_TO_SETTLE = 3;
// A small crew is looked at whole on every poll.
const LEAST_IN_TURN = 5;
const MOST_POLLS_BETWEEN_LOOKS = 40;

export class CalmTasks {
  /** In the order in which they were last looked at. */
  private readonly entries = new Map<string, Entry>();
  private readonly stirred = new Set<string>();

  constructor(private readonly watch: Watch) {}

  stir(id: string): void {
    this.entries.delete(id);
    this.stirred.add(id);
  }

  /** At the start of a poll: the records of the tasks that it need not look at. */
  passOver(): Map<string, Task> {
    const { processes } = this.watch;
    this.stirred.clear();
    const calm = [...this.entries.values()].filter(
      (entry) => (this.isStill(entry) || this.movesOn(entry)) && processes.exists(entry.pid),
    );
    const inTurn = Math.max(LEAST_IN_TURN, Math.ceil(calm.length / MOST_POLLS_BETWEEN_LOOKS));
    return new Map(calm.slice(inTurn).map(({ task }) => [task.id, task]));
  }

  /** At its end. A task counts as quiet only if its files were the same before and after it was looked at. */
  note(passed: ReadonlyMap<string, Task>, observations: readonly Observation[]): void {
    const earlier = new Map(this.entries);
    for (const id of earlier.keys()) if (!passed.has(id)) this.entries.delete(id);
    for (const seen of observations) {
      const { task, agent, situation } = seen;
      const files = this.mayBeCalm(seen) && signalFiles(this.watch, task, seen.activity);
      if (!files || agent.state !== 'alive') continue;
      const [stamp, before] = [this.stampOf(files), earlier.get(task.id)];
      const quietPolls =
        before?.stamp === stamp && before.situation === situation ? before.quietPolls + 1 : 0;
      const { movedMs = 0 } = seen.activity;
      const isMoving =
        movedMs > (before?.movedMs ?? movedMs) && goesOn(seen.activity) && !seen.activity.fault;
      const { pid } = agent.identity;
      this.entries.set(task.id, { task, pid, files, stamp, situation, quietPolls, isMoving, movedMs });
    }
  }

  private isStill({ quietPolls, files, stamp }: Entry): boolean {
    return quietPolls >= POLLS_TO_SETTLE && this.stampOf(files) === stamp;
  }

  private movesOn(entry: Entry): boolean {
    if (!entry.isMoving) return false;
    try {
      const histories = entry.files.map((path) => rereadHistory(this.watch.disk, path));
      const moved = histories.filter(({ movedMs }) => movedMs > entry.movedMs);
      entry.movedMs = Math.max(entry.movedMs, ...moved.map(({ movedMs }) => movedMs));
      return moved.length > 0 && moved.every(goesOn);
    } catch {
      // The look that follows meets the same trouble, and reports it.
      return false;
    }
  }

  /** A supervisor's timers for an idle pane run on polls. Ours are on the agenda. */
  private mayBeCalm({ task, activity, backlog }: Observation): boolean {
    const { agenda, host } = this.watch;
    const isKnown = activity.state === 'busy' || (activity.state === 'idle' && host.upkeep === undefined);
    return isKnown && backlog === undefined && !this.stirred.has(task.id) && !agenda.has('signals', task.id);
  }

  private stampOf(files: readonly string[]): string {
    return files.map((path) => this.watch.disk.stat(path)?.size).join();
  }
}

function goesOn({ state, question }: Activity | History): boolean {
  return state === 'busy' && question === undefined;
}
