// The effects of a retirement. Each may be repeated, and the task's record goes last, so a rerun finishes one.

import { join } from 'node:path';
import { readSlot, returnSlot } from '../../claims/treehouse.ts';
import type { Context } from '../../task/home.ts';
import { metaLines } from '../../task/meta.ts';
import type { Task } from '../../task/task.ts';
import { publishRecord } from '../../task/task.ts';
import { type Clearance, RETURNED_KEY } from './clearance.ts';
import { archiveIgnored } from './ignored.ts';
import { findRegistration } from './work.ts';

const REMOVAL_MS = 600_000;
// What follows `<id>.` in a task's own files. Any other name with a dot belongs to a task whose id starts alike.
const OWN_ENTRY = /^([^.]+|\w+-ext\.ts|check\.sh|control-relaunch\.(meta-prior|brief-prior|note))$/;

/** Commits that the main line does not have under their own ids get a ref, so that no judgement can lose one. */
export async function keepCommits({ git }: Context, task: Task, { landings }: Clearance): Promise<string[]> {
  const refs: string[] = [];
  for (const { commit } of landings.filter(({ how }) => how !== 'merged')) {
    const ref = `refs/fm/retired/${task.id}/${commit.slice(0, 12)}`;
    await git.output(task.project, ['update-ref', ref, commit]);
    refs.push(ref);
  }
  return refs;
}

export async function removeWorktree(
  context: Context,
  task: Task,
  { ownsWorktree }: Clearance,
  archive: string,
): Promise<void> {
  const { disk, git } = context;
  const path = disk.realPath(task.worktree);
  if (path !== undefined && !ownsWorktree) return;
  if (path !== undefined) {
    const slot = readSlot(context, path);
    await archiveIgnored(context, path, archive, { isSlot: slot !== undefined });
    if (slot) return releaseSlot(context, task, slot.problem === undefined ? slot.value.path : path);
  }
  if (await findRegistration(context, task))
    await git.output(task.project, ['worktree', 'remove', '--force', '--force', task.worktree], {
      timeoutMs: REMOVAL_MS,
    });
}

/** Only at a commit that was judged, and never from under another worktree. */
export async function removeBranch(
  { git }: Context,
  { id, project }: Task,
  { landings }: Clearance,
): Promise<void> {
  const ref = `refs/heads/fm/${id}`;
  const found = await git.output(project, ['for-each-ref', '--format=%(objectname)%(worktreepath)', ref]);
  if (landings.some(({ commit }) => commit === found))
    await git.output(project, ['update-ref', '-d', ref, found]);
}

export function archiveState({ disk, home }: Context, id: string, archive: string): void {
  const entries = disk
    .list(home.state)
    .flatMap((name) => (name.startsWith(`${id}.`) ? name.slice(id.length + 1) : []))
    .filter((entry) => entry !== 'meta' && OWN_ENTRY.test(entry));
  disk.makeDirectory(archive);
  for (const entry of [...entries, 'meta'])
    disk.rename(join(home.state, `${id}.${entry}`), join(archive, entry));
}

async function releaseSlot(context: Context, task: Task, path: string): Promise<void> {
  await context.git.output(path, ['checkout', '--quiet', '--detach']);
  publishRecord(context, task.id, [...task.meta, ...metaLines({ [RETURNED_KEY]: '1' })]);
  await returnSlot(context, task.project, path);
}
