import { join } from 'node:path';
import { readLine } from '../system/disk.ts';
import { messageOf } from '../system/errors.ts';
import { findGitDirectory } from '../system/git.ts';
import { sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import type { HostCompletion } from '../task/host.ts';
import { taskPath } from '../task/paths.ts';
import { isWorkerLine, lastStatusLine, statusVerb, workerLogEnd } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';

export interface GateAnswer {
  readonly passes: 'yes' | 'no' | 'unknown';
  readonly reason: string;
  /** `gateInputs` from just before the question. The answer stands for as long as they do. */
  readonly inputs: string;
}

type Verdict = Omit<GateAnswer, 'inputs'>;

// A `done:` line says nothing of an instruction that the worker has not handled.
const NO_GATE: Verdict = { passes: 'no', reason: 'a home that stands alone has no completion gate' };
const OUTDATED: Verdict = {
  passes: 'no',
  reason: 'the completion does not cover the instructions that wait',
};

/** Ask before taking the task's locks: a checkout's gate can wait for them. */
export async function askGate(context: Context, task: Task, recordModifiedMs: number): Promise<GateAnswer> {
  const { completion } = context.host;
  let inputs = '';
  try {
    inputs = gateInputs(context, task);
    const verdict =
      completion === undefined ? NO_GATE : await askHost(context, completion, task, recordModifiedMs);
    return { ...verdict, inputs };
  } catch (error) {
    return { passes: 'unknown', reason: messageOf(error), inputs };
  }
}

/** Changes when the gate's answer may have. It starts no program, so it is safe under any lock. */
export function gateInputs(context: Context, task: Task): string {
  const log = `${workerLogEnd(context, task.id)} ${lastStatusLine(context, task.id, isWorkerLine)}`;
  const { completion } = context.host;
  if (completion === undefined) return sha256(log);
  return sha256([log, describeHead(context, task), ...completion.inputs(context, task.id)].join('\n'));
}

/** A gate that fails throws, so that its silence cannot make old evidence look new later. */
export async function evidencedCriteria(context: Context, task: Task): Promise<string[]> {
  return (await context.host.completion?.evidenced(context, task.id)) ?? [];
}

function saidDoneAfter(context: Context, { id }: Task, afterMs: number): boolean {
  if (statusVerb(lastStatusLine(context, id)) !== 'done') return false;
  return (context.disk.stat(taskPath(context.home, id, 'status'))?.modifiedMs ?? 0) > afterMs;
}

async function askHost(
  context: Context,
  completion: HostCompletion,
  task: Task,
  afterMs: number,
): Promise<Verdict> {
  const { state, source, line } = await completion.state(context, task.id);
  const reason = `FirstMate's gate says ${line}`;
  const claimsDone = saidDoneAfter(context, task, afterMs);
  // The gate says unknown of any task whose window is gone. That matters only if the worker claimed to be done.
  if (state === 'unknown' && claimsDone)
    return { passes: 'unknown', reason: `${reason}, after the worker wrote \`done:\`; review its work` };
  if (state !== 'done') return { passes: 'no', reason };
  // The gate gives no time, but a run cannot have passed before the commit that it validated was made.
  const isNew = claimsDone || (source === 'run-step' && (await committedMs(context, task)) > afterMs);
  return isNew ? { passes: 'yes', reason } : OUTDATED;
}

async function committedMs({ git }: Context, { worktree }: Task): Promise<number> {
  const text = await git.output(worktree, ['rev-list', '-1', '--timestamp', 'HEAD', '--']);
  return Number.parseInt(text, 10) * 1000;
}

function describeHead({ disk }: Context, { worktree }: Task): string {
  const directory = findGitDirectory(disk, worktree);
  if (directory === undefined) return '';
  return `${readLine(disk, join(directory, 'HEAD'))} ${disk.stat(join(directory, 'logs', 'HEAD'))?.size}`;
}
