// Reads many panes at once: a few tmux calls, and one bash for whatever only a checkout can read.
import { createHash } from 'node:crypto';
import { type PaneReading, readPanes } from '../../firstmate/backends.ts';
import type { Task } from '../../task/task.ts';
import { type Survey, surveyFleet } from '../../worker/survey.ts';
import { sessionOf } from '../../worker/turn.ts';
import { isInTurn } from '../crew.ts';
import type { Watch } from '../watch.ts';

const HISTORY_LINES = 40;
/** FirstMate believes nothing about these but their busy record, which we read ourselves. */
const HOOKED_HARNESS = /^(claude|pi)$/;

/** By task id. A pane that cannot be read is left out. */
export async function readScreens(
  watch: Watch,
  tasks: readonly Task[],
  survey?: Survey,
): Promise<Map<string, PaneReading>> {
  const screens = await captureTmux(
    watch,
    tasks.filter(({ backend }) => backend === 'tmux'),
    survey,
  );
  const readings = new Map<string, PaneReading>();
  const unsure: Task[] = [];
  for (const task of tasks) {
    const screen = screens.get(task.id);
    const busy = screen !== undefined && isInTurn(watch, task);
    if (screen !== undefined) readings.set(task.id, { screen, busy });
    const needsBash =
      screen === undefined ? task.backend !== 'tmux' : !busy && !isSurelyOutOfTurn(watch, task);
    if (needsBash) unsure.push(task);
  }
  return new Map([...readings, ...(await readPanes(watch, unsure, screens))]);
}

/** For a poll, where the screen of a worker in a turn decides nothing. Each capture costs tmux a walk of its windows. */
export async function readIdleScreens(
  watch: Watch,
  tasks: readonly Task[],
  survey?: Survey,
): Promise<Map<string, PaneReading>> {
  const busy = new Set(
    tasks.filter(
      (task) => task.backend === 'tmux' && survey?.panesOf(task.window).length && isInTurn(watch, task),
    ),
  );
  const readings = await readScreens(
    watch,
    tasks.filter((task) => !busy.has(task)),
    survey,
  );
  for (const { id } of busy) readings.set(id, { screen: '', busy: true });
  return readings;
}

export function hashScreen(screen: string): string {
  return createHash('md5').update(screen).digest('hex');
}

function isSurelyOutOfTurn(watch: Watch, task: Task): boolean {
  return HOOKED_HARNESS.test(task.harness) || sessionOf(watch, task)?.state === 'idle';
}

async function captureTmux(
  watch: Watch,
  tasks: readonly Task[],
  survey?: Survey,
): Promise<Map<string, string>> {
  if (tasks.length === 0) return new Map();
  const { panesOf } = survey ?? (await surveyFleet(watch));
  // Of a window that someone has split, the first pane is the worker's.
  const owners = new Map(
    tasks.flatMap(({ id, window }) =>
      panesOf(window)
        .slice(0, 1)
        .map((pane) => [pane.id, id]),
    ),
  );
  const texts = await watch.tmux.capture([...owners.keys()], { history: HISTORY_LINES });
  return new Map([...texts].map(([paneId, text]) => [owners.get(paneId) ?? '', text.trimEnd()]));
}
