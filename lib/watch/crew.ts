// Whether a worker is at work, by the best evidence that this home has.
import { askCrewState, type CrewState } from '../firstmate/crew-state.ts';
import { LAUNCH_SOURCE, readBusy } from '../harness/busy.ts';
import type { Task } from '../task/task.ts';
import { readTurn } from '../worker/turn.ts';
import type { Watch } from './watch.ts';
import { isReportedGone } from './workers/deaths.ts';

/** A checkout knows about pipelines too. A home that stands alone has only the agent's hooks. */
export async function crewState(watch: Watch, id: string, task: Task | undefined): Promise<CrewState> {
  const asked = await askCrewState(watch, id);
  if (asked) return asked;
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
