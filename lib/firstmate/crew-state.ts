// What a checkout's own scripts say about a task: its pipeline, and the captain's holds.
import type { Context } from '../task/home.ts';
import { runSibling } from './siblings.ts';

export interface CrewState {
  /** `working` and `run-done` need a running or finished pipeline, or a busy pane; a status line is no proof. */
  readonly verdict: 'working' | 'paused' | 'run-done' | 'parked' | 'none';
  readonly fromPipeline: boolean;
  /** `state: <state> · source: <source> · <detail>`, or empty if there was no answer. */
  readonly line: string;
}

const TIMEOUT_MS = 45_000;

/** Undefined where there is no script to ask. */
export async function askCrewState(context: Context, id: string): Promise<CrewState | undefined> {
  const script = context.env.FM_CREW_STATE_BIN || 'fm-crew-state.sh';
  const { end, exitCode, stdout } = await runSibling(context, script, [id], { timeoutMs: TIMEOUT_MS });
  return end === 'not-started' ? undefined : parseCrewState(exitCode === 0 ? stdout.trim() : '');
}

/** A backlog that cannot be read is no hold. */
export async function hasCaptainHold(context: Context, id: string): Promise<boolean> {
  const { exitCode } = await runSibling(context, 'fm-captain-hold.sh', ['open', id], {
    timeoutMs: TIMEOUT_MS,
  });
  return exitCode === 0;
}

function parseCrewState(line: string): CrewState {
  const [, state, source] = /^state: (\S+)(?:.*?source: (\S+))?/.exec(line) ?? [];
  const fromPipeline = source === 'run-step';
  const answer = (verdict: CrewState['verdict']): CrewState => ({ verdict, fromPipeline, line });
  if (state === 'paused') return answer('paused');
  if (state === 'working' && (fromPipeline || source === 'pane')) return answer('working');
  if (state === 'done' && fromPipeline) return answer('run-done');
  return answer(state === 'parked' && fromPipeline ? 'parked' : 'none');
}
