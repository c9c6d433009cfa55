import { isAbsolute } from 'node:path';
import { Refusal } from '../system/errors.ts';
import { lookUp } from '../system/git.ts';
import type { System } from '../system/system.ts';
import type { Task } from '../task/task.ts';

export interface TaskBranch {
  readonly name: string;
  /** False with a detached HEAD, when `name` is the branch that FirstMate gives the task. */
  readonly isCheckedOut: boolean;
}

/** Undefined if the repository has no such remote. */
export async function findGate(system: System, repository: string): Promise<string | undefined> {
  const url = await lookUp(system, repository, ['config', '--get', 'remote.no-mistakes.url']);
  if (url === '') return undefined;
  if (isAbsolute(url) && system.disk.realPath(url) !== undefined) return url;
  throw new Refusal(
    'gate-missing',
    `the no-mistakes remote of ${repository} is ${url}, where there is no gate; run \`no-mistakes init\` there, or remove the remote`,
  );
}

/** The gate of a project that a user named. */
export async function requireGate(system: System, project: string): Promise<string> {
  if ((await system.git.locate(project)) === undefined)
    throw new Refusal('not-a-worktree', `${project} is not in a Git worktree; name the project`);
  const gate = await findGate(system, project);
  if (gate !== undefined) return gate;
  const remedy = 'recovery needs no hook there until you run `no-mistakes init`';
  throw new Refusal(
    'gate-missing',
    `${project} has no no-mistakes remote, so nothing was changed; ${remedy}`,
  );
}

export async function readBranch(system: System, { id, worktree }: Task): Promise<TaskBranch> {
  const ref = await lookUp(system, worktree, ['symbolic-ref', '--quiet', 'HEAD']);
  return { name: ref.replace(/^refs\/heads\//, '') || `fm/${id}`, isCheckedOut: ref !== '' };
}

/** Whether the branch was ever pushed to the gate. Only such a branch can be run again without a push. */
export async function gateHasBranch(system: System, gate: string, branch: string): Promise<boolean> {
  const args = ['--git-dir', gate, 'rev-parse', '--quiet', '--verify', `refs/heads/${branch}`];
  return (await lookUp(system, gate, args)) !== '';
}
