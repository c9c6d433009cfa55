import { isAbsolute, join } from 'node:path';
import type { Disk } from '../system/disk.ts';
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

/** `bypassed` means that ours is in place, but the gate's own hook does not run it. */
export type HookState = 'active' | 'absent' | 'bypassed';

// no-mistakes rewrites `pre-receive` itself, and runs this file after it has admitted a push.
const COMPANION = 'pre-receive.no-mistakes-user';
const CHAINED = 'pre-receive.before-fm-custody';
const MARK = '# fm-custody gate hook';

const SCRIPT = `#!/bin/sh
${MARK}: refuses a push to a branch whose worker is being replaced.
# Remove it with \`fm-custody gate-hook remove\`.
hooks=\${0%/*}
store=$hooks/../fm-custody
updates=$(cat) || exit 1

# Our parent is git-receive-pack, which lives until the run exists.
mkdir -p "$store/pushes" || exit 1
for push in "$store"/pushes/*; do kill -0 "\${push##*/}" 2>/dev/null || rm -f "$push"; done
printf '%s\\n' "$updates" >"$store/pushes/$PPID" || exit 1

for reservation in "$store"/reserved/*; do
  { read -r ref && IFS= read -r record && read -r task; } 2>/dev/null <"$reservation" || continue
  # A reservation ends with the task's record of it.
  [ -e "$record" ] || continue
  if printf '%s\\n' "$updates" | cut -d ' ' -f 3 | grep -Fqx -e "$ref"; then
    printf '%s\\n' "fm-custody: $ref is reserved while the worker of task $task is replaced." \\
      "Push again in a moment. If this lasts, run: fm-control $task recover" >&2
    exit 1
  fi
done

[ -x "$hooks/${CHAINED}" ] || exit 0
printf '%s\\n' "$updates" | "$hooks/${CHAINED}"
`;

/** Where the hook looks for reservations, and where it records pushes by pid. */
export function hookStore(gate: string, part: 'reserved' | 'pushes'): string {
  return join(gate, 'fm-custody', part);
}

export function readHookState(disk: Disk, gate: string): HookState {
  if (!runs(disk, hookPath(gate, COMPANION), MARK)) return 'absent';
  return runs(disk, hookPath(gate, 'pre-receive'), COMPANION) ? 'active' : 'bypassed';
}

/** A hook of the user's that is in its place runs after it. False if there was nothing to do. */
export function installHook(disk: Disk, gate: string): boolean {
  const [companion, chained] = [hookPath(gate, COMPANION), hookPath(gate, CHAINED)];
  if (!runs(disk, hookPath(gate, 'pre-receive'), COMPANION)) {
    throw new Refusal(
      'gate-hook-unsupported',
      `${hookPath(gate, 'pre-receive')} would not run the hook; nothing was changed, update no-mistakes and run \`no-mistakes init\``,
    );
  }
  if (runs(disk, companion, SCRIPT)) return false;
  if (disk.stat(companion) && !holds(disk, companion, MARK)) {
    if (disk.stat(chained)) {
      throw new Refusal(
        'gate-hook-conflict',
        `both ${companion} and ${chained} are hooks of yours; nothing was changed, merge them into the first`,
      );
    }
    disk.rename(companion, chained);
  }
  disk.replace(companion, SCRIPT, { durable: true, mode: 0o755 });
  return true;
}

/** Puts back the hook that was there before. False if ours was not installed. */
export function removeHook(disk: Disk, gate: string): boolean {
  const companion = hookPath(gate, COMPANION);
  if (!holds(disk, companion, MARK)) return false;
  if (!disk.rename(hookPath(gate, CHAINED), companion)) disk.remove(companion);
  return true;
}

function hookPath(gate: string, name: string): string {
  return join(gate, 'hooks', name);
}

function holds(disk: Disk, path: string, text: string): boolean {
  return disk.read(path)?.includes(text) ?? false;
}

function runs(disk: Disk, path: string, text: string): boolean {
  return holds(disk, path, text) && ((disk.stat(disk.realPath(path) ?? path)?.mode ?? 0) & 0o100) !== 0;
}
