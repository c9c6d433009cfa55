// Whether a worker is at work, by the best evidence that this home has.
import { askCrewState, PIPELINE } from '../firstmate/crew-state.ts';
import { LAUNCH_SOURCE, readBusy } from '../harness/busy.ts';
import type { Task } from '../task/task.ts';
import { readTurn } from '../worker/turn.ts';
import type { Watch } from './watch.ts';
import { isReportedGone } from './workers/deaths.ts';

export async function crewState(
  watch: Watch,
  id: string,
  task: Task | undefined,
): Promise<{
  verdict: 'working' | 'paused' | 'run-done' | 'parked' | 'none';
  fromPipeline: boolean;
  line: string;
}> {
  const asked = await askCrewState(watch, id);
  if (asked) {
    const { state, source, line } = asked;
    const fromPipeline = source === PIPELINE;
    if (
      state === 'paused' ||
      (state === 'working' && (fromPipeline || source === 'pane')) ||
      (state === 'parked' && fromPipeline)
    )
      return { verdict: state, fromPipeline, line };
    return { verdict: state === 'done' && fromPipeline ? 'run-done' : 'none', fromPipeline, line };
  }
  const isWorking = task !== undefined && isInTurn(watch, task) && !isReportedGone(watch, task);
  return { verdict: isWorking ? 'working' : 'none', fromPipeline: false, line: '' };
}

/** FirstMate also believes the `busy` that a launch writes, since not all its hooks report a first turn. */
export function isInTurn(watch: Watch, task: Task): boolean {
  const { state } = readTurn(watch, task);
  if (state !== 'unknown' || watch.lineage.name === 'alone') return state === 'busy';
  const record = readBusy(watch, task.id);
  return record?.source === LAUNCH_SOURCE && record.state === 'busy';
}
