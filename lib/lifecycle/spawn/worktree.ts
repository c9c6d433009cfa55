// A worktree of the task's own: a durable treehouse lease where treehouse is installed, else a locked git worktree.

import { join } from 'node:path';
import { leaseSlot, returnSlot, usesPool } from '../../claims/treehouse.ts';
import { repositoryLock } from '../../custody/repository.ts';
import { Refusal } from '../../system/errors.ts';
import type { Repository } from '../../system/git.ts';
import { findDefaultBranches, lookUp } from '../../system/git.ts';
import { listPaths, readStatus } from '../../system/git-status.ts';
import type { Context } from '../../task/home.ts';

export interface Worktree {
  /** A slot's is spelled as its pool has it, which may be through a link. */
  readonly path: string;
  /** The commit that it starts at. */
  readonly base: string;
  /** Discards it. Only for one that is known to hold no work. */
  giveBack(): Promise<void>;
}

const CHECKOUT_MS = 600_000;

/** With an accepted base, nothing is fetched for it. */
export async function allocateWorktree(
  context: Context,
  project: Repository,
  id: string,
  accepted?: string,
): Promise<Worktree> {
  const isPooled = await usesPool(context);
  return context.locks.with(repositoryLock(context.disk, project), async () => {
    const base = accepted ?? (await findBase(context, project.topLevel));
    if (!isPooled) return addWorktree(context, project, id, base);
    return takeSlot(context, project, id, await leaseOwnSlot(context, project, id, accepted), base);
  });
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
  const options = ['--quiet', '--lock', '--reason', `fm-${id}`, ...branchOptions(context, id)];
  await git.output(topLevel, ['worktree', 'add', ...options, path, base], { timeoutMs: CHECKOUT_MS });
  const giveBack = async (): Promise<void> => {
    await git.output(topLevel, ['worktree', 'remove', '--force', '--force', path]);
    await dropBranch(context, topLevel, id, base);
  };
  return { path, base, giveBack };
}

async function takeSlot(
  context: Context,
  project: Repository,
  id: string,
  path: string,
  base: string,
): Promise<Worktree> {
  if (['.fm-secondmate-home', '.fm-secondmate-parent'].some((name) => context.disk.stat(join(path, name))))
    throw new Refusal('bad-slot', `treehouse leased ${path}, which is a secondmate's home; inspect it`);
  context.host.pool?.claim(context, path, id);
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
async function leaseOwnSlot(
  context: Context,
  project: Repository,
  id: string,
  accepted: string | undefined,
): Promise<string> {
  const others = new Set<string>();
  try {
    for (;;) {
      const path = await leaseSlot(context, project.topLevel, id, accepted);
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

/** Unless the worker makes its branch we do, so that no commit is left dangling. */
function branchOptions({ host }: Context, id: string): string[] {
  return host.spawn?.workerMakesBranch ? ['--detach'] : ['-b', `fm/${id}`];
}

async function dropBranch({ git, host }: Context, project: string, id: string, base: string): Promise<void> {
  if (host.spawn?.workerMakesBranch) return;
  await git.run(project, ['update-ref', '-d', `refs/heads/fm/${id}`, base]);
}

/** The tip of origin's default branch, or the project's own HEAD if it has no origin. */
export async function findBase(context: Context, project: string): Promise<string> {
  const { git, host } = context;
  const hasOrigin = (await lookUp(context, project, ['config', '--get', 'remote.origin.url'])) !== '';
  if (hasOrigin) {
    await git.output(project, ['fetch', '--quiet', 'origin']);
    const { exitCode } = await git.run(project, ['remote', 'set-head', 'origin', '--auto']);
    // A remote without one leaves the choice to the usual names.
    if (exitCode !== 0 && host.spawn?.needsDefaultBranch)
      throw new Refusal(
        'no-default-branch',
        `the origin of ${project} names no default branch; set one there`,
      );
  }
  const branches = hasOrigin ? await findDefaultBranches(git, project) : [];
  const start = branches.find(({ origin }) => origin)?.origin ?? 'HEAD';
  const found = await lookUp(context, project, ['rev-parse', '--verify', '--quiet', `${start}^{commit}`]);
  if (found !== '') return found;
  throw new Refusal('project-empty', `${project} has no commit to start from; make one first`);
}

/** Work that was accepted locally and never pushed. The caller names the commit, to show that it knows which. */
export async function requireLocalTip({ git }: Context, project: string, commit: string): Promise<void> {
  const likely = await findDefaultBranches(git, project);
  const branches = likely[0]?.isNamed ? likely.slice(0, 1) : likely;
  const branch = branches.find(({ local }) => local);
  if (branch === undefined) {
    const names = branches.map(({ name }) => name).join(' or ');
    throw new Refusal('no-default-branch', `${project} has no local ${names} to accept as a base`);
  }
  if (branch.local === commit) return;
  const rule = `must equal the current local default-branch tip, and ${branch.name} is at ${branch.local}`;
  throw new Refusal('bad-option', `--accepted-local-base ${rule}`);
}
