// Looks at every task's terminal, once a poll.
import type { PaneReading } from '../../firstmate/backends.ts';
import { isDeclaredWait, lastStatusLine } from '../../task/status-log.ts';
import type { Task } from '../../task/task.ts';
import { targetOf } from '../../task/task.ts';
import type { Survey } from '../../worker/survey.ts';
import { guarded } from '../trouble.ts';
import type { Finding, Watch } from '../watch.ts';
import { clearAll, type Window, windowMarkers } from './markers.ts';
import { probeOpenWork, readInFlight } from './open-work.ts';
import { keepPauseCadence } from './pause.ts';
import { hashScreen, readIdleScreens } from './screens.ts';
import { judgeSecondmate } from './secondmates.ts';
import { judgeScreen } from './stale.ts';

export interface PaneRound {
  readonly tasks: readonly Task[];
  /** Tasks whose agent has ended, which has been reported or was asked for. */
  readonly gone: ReadonlySet<string>;
  readonly survey?: Survey;
}

export async function* observePanes(
  watch: Watch,
  { tasks, gone, survey }: PaneRound,
): AsyncGenerator<Finding> {
  const owners = new Map(tasks.toReversed().map((task) => [targetOf(task), task]));
  const watched = tasks.filter((task) => targetOf(task) !== '' && owners.get(targetOf(task)) === task);
  const screens = await readIdleScreens(
    watch,
    watched.filter(({ id, kind }) => kind !== 'secondmate' && !gone.has(id)),
    survey,
  );
  let board: Set<string> | undefined;
  const inFlight = (): Set<string> => (board ??= readInFlight(watch));
  for (const task of watched) {
    yield* guarded(watch, `the pane of ${task.id}`, async function* () {
      const window = windowOf(watch, task);
      const finding = gone.has(task.id)
        ? judgeEmpty(watch, window)
        : await judge(watch, window, screens.get(task.id), inFlight);
      if (finding) yield finding;
    });
  }
}

function windowOf(watch: Watch, task: Task): Window {
  const last = lastStatusLine(watch, task.id);
  return {
    ...windowMarkers(watch, task),
    task,
    target: targetOf(task),
    last,
    isHeld: isDeclaredWait(watch, last),
  };
}

/** A pane without an agent has nothing more to say, but a wait that was declared in it still stands. */
function judgeEmpty(watch: Watch, window: Window): Finding | undefined {
  return window.isHeld ? keepPauseCadence(watch, window, window.hash.text()) : undefined;
}

async function judge(
  watch: Watch,
  window: Window,
  reading: PaneReading | undefined,
  inFlight: () => Set<string>,
): Promise<Finding | undefined> {
  if (window.task.kind === 'secondmate') return judgeSecondmate(watch, window);
  if (!window.isHeld && window.paused.exists()) clearAll(window);
  if (reading === undefined) return undefined;
  const openWork =
    watch.lineage.hasBackstops && !reading.busy && (await probeOpenWork(watch, window, inFlight));
  return openWork || judgeScreen(watch, window, hashScreen(reading.screen), reading.busy);
}
