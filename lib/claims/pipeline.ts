import { dirname } from 'node:path';
import { no, type Probe, unknown, yes } from '../custody/probe.ts';
import { checkValue, type Schema } from '../custody/schema.ts';
import { Refusal } from '../system/errors.ts';
import { describeFailure } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { type BranchSync, overviewSchema, syncCheckSchema } from './claims.schema.ts';
import { gateHasBranch, type TaskBranch } from './gate.ts';

const ACTIVE = ['pending', 'running'];
const ENDED = ['completed', 'failed', 'cancelled', 'ci_monitor_interrupted'];
const OWNED = ['push_in_progress', 'pipeline_owned'];
const RELEASED = [
  'user_owned',
  'custody_returned',
  'synchronized',
  'behind',
  'local_ahead',
  'diverged',
  'dirty',
  'merged_remote_retained',
  'merged_remote_removed',
  'closed',
];
const TIMEOUT_MS = 20_000;
const LOOK = 'run `no-mistakes axi sync --check` in the worktree to see why';

/** `axi` is complete for active runs, and only `axi sync --check` is complete for stranded ones. */
export async function probePipeline(
  context: Context,
  task: Task,
  gate: string,
  branch: TaskBranch,
): Promise<Probe> {
  if (!branch.isCheckedOut) return probeDetached(context, task, gate, branch);
  const overview = await ask(context, task, gate, ['axi'], overviewSchema);
  if (overview.current_branch !== branch.name || !(await isProject(context, task, overview.repo)))
    return mismatch(`${overview.current_branch} in ${overview.repo}`, branch);
  if (overview.active_run) return activeRun(overview.active_run.id, branch.name);
  const { branch_sync: sync } = await ask(context, task, gate, ['axi', 'sync', '--check'], syncCheckSchema);
  return sync.local.branch === branch.name ? judgeSync(sync) : mismatch(sync.local.branch, branch);
}

/** The first match wins: a run that has pushed is still active whatever `state` says. */
export function judgeSync({ state, safety, local, pipeline: { run, status } }: BranchSync): Probe {
  if (ACTIVE.includes(status)) return activeRun(run, local.branch);
  if (OWNED.includes(state)) {
    const remedy = 'take its commits back with `no-mistakes axi sync --recover` in the worktree';
    return no('pipeline-stranded', `no-mistakes run ${run} ended but still holds ${local.branch}; ${remedy}`);
  }
  const isUnbound =
    state === 'legacy_unbound' || (state === 'ambiguous_context' && safety === 'blocked_wrong_branch');
  if (run === '' && isUnbound) return yes(`no no-mistakes run holds ${local.branch}`);
  if (ENDED.includes(status) && RELEASED.includes(state))
    return yes(`no-mistakes run ${run} has ended and released ${local.branch} (${state})`);
  const answer = [state, safety, status].filter(Boolean).join(', ');
  return unknown('pipeline-unclear', `no-mistakes cannot say who holds ${local.branch} (${answer}); ${LOOK}`);
}

/** no-mistakes answers only for a branch that is checked out. A scout never has one, and pushes nothing. */
async function probeDetached(context: Context, task: Task, gate: string, branch: TaskBranch): Promise<Probe> {
  if (task.kind === 'scout' && !(await gateHasBranch(context, gate, branch.name)))
    return yes('the scout has no branch for no-mistakes to hold');
  const remedy = `look with \`no-mistakes runs\`, then run \`fm-control ${task.id} relaunch\``;
  return unknown('pipeline-detached', `no-mistakes cannot answer for a detached HEAD; ${remedy}`);
}

async function ask<T>(
  { programs }: Context,
  { worktree }: Task,
  gate: string,
  args: string[],
  schema: Schema<T>,
): Promise<T> {
  const outcome = await programs.run('no-mistakes', args, {
    cwd: worktree,
    timeoutMs: TIMEOUT_MS,
    // The gate is <root>/repos/<id>.git. Under any other root no-mistakes would create an empty database.
    env: { NM_HOME: dirname(dirname(gate)), NO_MISTAKES_NO_UPDATE_CHECK: '1', NO_MISTAKES_TELEMETRY: '0' },
    onGroup: () => {},
  });
  // The check exits 1 for many harmless states.
  const answered = outcome.exitCode === 0 || (outcome.exitCode === 1 && args.includes('--check'));
  const answer = checkValue(schema, answered ? await decode(outcome.stdout) : undefined);
  if (answer.problem === undefined) return answer.value;
  const problem =
    outcome.exitCode === 0
      ? `no-mistakes gave an answer that is not understood (${answer.problem})`
      : describeFailure('no-mistakes', outcome);
  throw new Refusal('pipeline-failed', `${problem}; run \`no-mistakes ${args.join(' ')}\` in the worktree`);
}

async function decode(text: string): Promise<unknown> {
  const toon = await import('@toon-format/toon');
  try {
    // Not strict, because no-mistakes repeats its `help` key.
    return toon.decode(text, { strict: false });
  } catch {
    return undefined;
  }
}

/** no-mistakes names the main checkout, and a task's project may be another worktree of that. */
async function isProject({ disk, git }: Context, { project }: Task, repo: string): Promise<boolean> {
  if (disk.realPath(repo) === (disk.realPath(project) ?? project)) return true;
  const [named, own] = await Promise.all([git.locate(repo), git.locate(project)]);
  return named !== undefined && named.commonDirectory === own?.commonDirectory;
}

function activeRun(run: string, branch: string): Probe {
  const remedy = 'answer or finish it (`no-mistakes axi status` in the worktree)';
  return no('pipeline-active', `no-mistakes run ${run} is active on ${branch}; ${remedy}`);
}

function mismatch(subject: string, { name }: TaskBranch): Probe {
  return unknown(
    'pipeline-unclear',
    `no-mistakes answered for ${subject || 'no branch'}, not ${name}; ${LOOK}`,
  );
}
