// A worktree of the task's own: a durable treehouse lease where treehouse is installed, else a locked git worktree.

import { join } from 'node:path';
import { repositoryLock } from '../custody/repository-locks.ts';
import { claimSlot, leaseSlot, returnSlot, usesPool } from '../firstmate/pool.ts';
import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import { listPaths } from '../system/git-state.ts';
import { readStatus } from '../system/git-status.ts';
import type { Context } from '../task/home.ts';

export interface Worktree {
  /** A slot's is spelled as its pool has it, which may be through a link. */
  readonly path: string;
  /** The commit that it starts at. */
  readonly base: string;
  /** Discards it. Only for one that is known to hold no work. */
  giveBack(): Promise<void>;
}

const CHECKOUT_MS = 600_000;

export async function allocateWorktree(context: Context, project: Repository, id: string): Promise<Worktree> {
  const allocate = (await usesPool(context)) ? takeSlot : addWorktree;
  return context.locks.with(repositoryLock(context.disk, project), async () =>
    allocate(context, project, id, await findBase(context, project.topLevel)),
  );
}

/** The tip of origin's default branch, or the project's own HEAD if it has no origin. */
async function findBase({ git, home }: Context, project: string): Promise<string> {
  const hasOrigin = (await git.run(project, ['config', '--get', 'remote.origin.url'])).exitCode === 0;
  if (hasOrigin) {
    await git.output(project, ['fetch', '--quiet', 'origin']);
    const { exitCode } = await git.run(project, ['remote', 'set-head', 'origin', '--auto']);
    // FirstMate delivers into the default branch. Elsewhere a remote without one leaves the choice to the names below.
    if (exitCode !== 0 && home.checkout !== undefined)
      throw new Refusal(
        'no-default-branch',
        `the origin of ${project} names no default branch; set one there`,
      );
  }
  for (const name of hasOrigin ? ['origin/HEAD', 'origin/main', 'origin/master', 'HEAD'] : ['HEAD']) {
    const found = await git.run(project, ['rev-parse', '--verify', '--quiet', `${name}^{commit}`]);
    if (found.exitCode === 0) return found.stdout.trim();
  }
  throw new Refusal('project-empty', `${project} has no commit to start from; make one first`);
}

async function addWorktree(
  context: Context,
  { topLevel }: Repository,
  id: string,
  base: string,
): Promise<Worktree> {
  const { disk, git, home } = context;
  const path = join(disk.realPath(home.directory) ?? home.directory, 'worktrees', id);
  if (disk.stat(path)) {
    throw new Refusal(
      'worktree-exists',
      `${path} is left from an earlier task; keep what you need from it, then \`git worktree remove -f -f\` it`,
    );
  }
  const add = [
    'worktree',
    'add',
    '--quiet',
    '--lock',
    '--reason',
    `fm-${id}`,
    ...branchOptions(context, id),
    path,
    base,
  ];
  await git.output(topLevel, add, { timeoutMs: CHECKOUT_MS });
  const giveBack = async (): Promise<void> => {
    await git.output(topLevel, ['worktree', 'remove', '--force', '--force', path]);
    await dropBranch(context, topLevel, id, base);
  };
  return { path, base, giveBack };
}

async function takeSlot(context: Context, project: Repository, id: string, base: string): Promise<Worktree> {
  const path = await leaseOwnSlot(context, project, id);
  claimSlot(context, path, id);
  try {
    await requireClean(context, path);
    await context.git.output(path, ['checkout', '--quiet', ...branchOptions(context, id), base], {
      timeoutMs: CHECKOUT_MS,
    });
  } catch (error) {
    await returnSlot(context, project.topLevel, path);
    throw error;
  }
  const giveBack = async (): Promise<void> => {
    await returnSlot(context, project.topLevel, path);
    await dropBranch(context, project.topLevel, id, base);
  };
  return { path, base, giveBack };
}

/** Clones of one origin share a pool. Another clone's slot is held meanwhile, so that it is not offered again. */
async function leaseOwnSlot(context: Context, project: Repository, id: string): Promise<string> {
  const others = new Set<string>();
  try {
    for (;;) {
      const path = await leaseSlot(context, project.topLevel, id);
      const slot = await context.git.locate(path);
      const isLinked = slot !== undefined && slot.gitDirectory !== slot.commonDirectory;
      const real = context.disk.realPath(path);
      if (!isLinked || slot.topLevel !== real || real === project.topLevel || others.has(path))
        throw new Refusal('bad-slot', `treehouse leased ${path}, which is not a slot of a pool; inspect it`);
      if (slot.commonDirectory === project.commonDirectory) return path;
      others.add(path);
    }
  } finally {
    for (const path of others) await returnSlot(context, project.topLevel, path);
  }
}

/** treehouse hands out only a clean slot, so a change was made by its reset or its hooks, and is nobody's work. */
async function requireClean({ git }: Context, slot: string): Promise<void> {
  const { changes } = await readStatus(git.output, slot);
  const paths = changes.map(({ path }) => path).filter((path) => path !== 'treehouse.toml');
  if (paths.length === 0) return;
  const remedy = "have git ignore what treehouse's post_create hooks make, or mend the slot";
  throw new Refusal('bad-slot', `treehouse leased ${slot} with changes to ${listPaths(paths)}; ${remedy}`);
}

/** FirstMate's briefs have the worker make its branch. Elsewhere we do, so that no commit is left dangling. */
function branchOptions({ home }: Context, id: string): string[] {
  return home.checkout === undefined ? ['-b', `fm/${id}`] : ['--detach'];
}

async function dropBranch({ git, home }: Context, project: string, id: string, base: string): Promise<void> {
  if (home.checkout !== undefined) return;
  await git.run(project, ['update-ref', '-d', `refs/heads/fm/${id}`, base]);
}
