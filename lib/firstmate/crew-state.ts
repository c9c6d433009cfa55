import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Outcome } from '../system/programs.ts';
import { describeFailure } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { HostCompletion } from '../task/host.ts';
import { briefPath } from '../task/paths.ts';
import { findTask } from '../task/task.ts';
import { runSibling, siblingPath } from './scripts.ts';

/** `state: <state> · source: <source> · <detail> · …` */
export interface CrewState {
  readonly state: string;
  readonly source: string;
  readonly details: readonly string[];
  readonly line: string;
}

/** The source of a state that a no-mistakes run has reported. */
export const PIPELINE = 'run-step';

const SCRIPT = 'fm-crew-state.sh';
const LINE = /^state: (working|parked|done|blocked|paused|failed|unknown) · source: ([\w-]+)( · .*)?$/;
const DELIVERY_KEY = /^(mode|pr|pr_head|nm_run_id|local_done_head|(validation|implementation)_.*)$/;
// Their `git status` must not rewrite the worker's index.
const CALL = { timeoutMs: 60_000, env: { GIT_OPTIONAL_LOCKS: '0' } };
const WATCHER_CALL = { timeoutMs: 45_000 };

export const COMPLETION: HostCompletion = {
  state: readCrewState,
  inputs: readGateFiles,
  evidenced: readEvidenced,
};

async function readCrewState(context: Context, id: string): Promise<CrewState> {
  const outcome = await runSibling(context, SCRIPT, [id], CALL);
  const answer = parseCrewState(outcome);
  if (answer.line === '') throw scriptFailure(SCRIPT, id, outcome);
  return answer;
}

/** For the watcher, to which a failure is an unknown state with no line. Undefined if there is no script to ask. */
export async function askCrewState(context: Context, id: string): Promise<CrewState | undefined> {
  const outcome = await runSibling(context, context.env.FM_CREW_STATE_BIN || SCRIPT, [id], WATCHER_CALL);
  return outcome.end === 'not-started' ? undefined : parseCrewState(outcome);
}

/** What a pipeline that waits at one of its steps says of that. Empty for any other task. */
export async function parkedDetails(context: Context, id: string): Promise<readonly string[]> {
  const crew = await askCrewState(context, id);
  return crew?.state === 'parked' && crew.source === PIPELINE ? crew.details : [];
}

function parseCrewState({ exitCode, stdout }: Outcome): CrewState {
  const [line = '', state = 'unknown', source = 'none', rest = ''] =
    (exitCode === 0 && LINE.exec(stdout.trim())) || [];
  return { state, source, details: rest.split(' · ').slice(1), line };
}

/** A backlog that cannot be read is no hold. */
export async function hasCaptainHold(context: Context, id: string): Promise<boolean> {
  return (await runSibling(context, 'fm-captain-hold.sh', ['open', id], WATCHER_CALL)).exitCode === 0;
}

async function readEvidenced(context: Context, id: string): Promise<string[]> {
  const script = 'fm-receipt-check.sh';
  if (!siblingPath(context, script) || !context.disk.stat(receiptsPath(context, id))) return [];
  // It exits 1 or 2 for missing or invalid evidence, and still lists what is evidenced.
  const outcome = await runSibling(context, script, [id], CALL);
  try {
    const { evidenced } = JSON.parse(outcome.stdout);
    return evidenced.map(String);
  } catch {
    throw scriptFailure(script, id, outcome);
  }
}

function readGateFiles(context: Context, id: string): string[] {
  const { disk, home } = context;
  const lines = findTask(context, id)?.meta.filter(({ key }) => DELIVERY_KEY.test(key)) ?? [];
  const criteria = `${disk.read(briefPath(home, id))}`.match(/^- AC\d+:.*$/gm) ?? [];
  return [...lines.map(({ raw }) => raw), ...criteria, `${disk.stat(receiptsPath(context, id))?.size}`];
}

function receiptsPath({ home }: Context, id: string): string {
  return join(home.data, id, 'evidence.jsonl');
}

function scriptFailure(script: string, id: string, outcome: Outcome): Refusal {
  const problem =
    outcome.exitCode === 0
      ? `${script} answered ${JSON.stringify(outcome.stdout.trim().slice(0, 200))}`
      : describeFailure(script, outcome);
  return new Refusal('gate-failed', `${problem}; run \`bin/${script} ${id}\` to see why`);
}
