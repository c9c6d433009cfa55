// A checkout's completion gate. Both generations of it answer through the same two scripts.
import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import { describeFailure, type Outcome } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { briefPath } from '../task/paths.ts';
import { findTask } from '../task/task.ts';
import { runSibling, siblingPath } from './siblings.ts';

export interface CrewState {
  readonly state: string;
  readonly source: string;
  readonly line: string;
}

const CREW_STATE = /^state: (working|parked|done|blocked|paused|failed|unknown) · source: ([\w-]+)( · .*)?$/;
const BINDING_KEY = /^(mode|pr|pr_head|nm_run_id|local_done_head|(validation|implementation)_.*)$/;
// The gate's `git status` must not rewrite the worker's index.
const CALL = { timeoutMs: 60_000, env: { GIT_OPTIONAL_LOCKS: '0' } };

/** The script can wait for the task's control lock, so never call this while holding that. */
export async function readCrewState(context: Context, id: string): Promise<CrewState> {
  const outcome = await runSibling(context, 'fm-crew-state.sh', [id], CALL);
  const [line, state, source] = CREW_STATE.exec(outcome.stdout.trim()) ?? [];
  if (outcome.exitCode === 0 && line && state && source) return { state, source, line };
  throw gateFailure('fm-crew-state.sh', id, outcome);
}

/** The acceptance criteria that have a successful receipt. */
export async function readEvidenced(context: Context, id: string): Promise<string[]> {
  const script = 'fm-receipt-check.sh';
  if (!siblingPath(context, script) || !context.disk.stat(receiptsPath(context, id))) return [];
  // It exits 1 or 2 for missing or invalid evidence, and still lists what is evidenced.
  const outcome = await runSibling(context, script, [id], CALL);
  try {
    const { evidenced } = JSON.parse(outcome.stdout);
    return evidenced.map(String);
  } catch {
    throw gateFailure(script, id, outcome);
  }
}

/** What the gate reads in the home besides the status log, leaving out what a relaunch itself changes. */
export function readGateFiles(context: Context, id: string): string[] {
  const { disk, home } = context;
  const bindings = findTask(context, id)?.meta.filter(({ key }) => BINDING_KEY.test(key)) ?? [];
  const criteria = `${disk.read(briefPath(home, id))}`.match(/^- AC\d+:.*$/gm) ?? [];
  return [...bindings.map(({ raw }) => raw), ...criteria, `${disk.stat(receiptsPath(context, id))?.size}`];
}

function receiptsPath({ home }: Context, id: string): string {
  return join(home.data, id, 'evidence.jsonl');
}

function gateFailure(script: string, id: string, outcome: Outcome): Refusal {
  const problem =
    outcome.exitCode === 0
      ? `${script} answered ${JSON.stringify(outcome.stdout.trim().slice(0, 200))}`
      : describeFailure(script, outcome);
  return new Refusal('gate-failed', `${problem}; run \`bin/${script} ${id}\` to see why`, 'fault');
}
