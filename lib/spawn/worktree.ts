// A worktree of the task's own: a durable treehouse lease where treehouse is installed, else a locked git worktree.

import { join } from 'node:path';
import { repositoryLock } from '../custody/repository-locks.ts';
import { claimSlot, leaseSlot, returnSlot } from '../firstmate/pool.ts';
import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import { readStatus } from '../system/git-status.ts';
import type { Context } from '../task/home.ts';

export interface Worktree {
  readonly path: string;
  /** The commit that it starts at. */
  readonly base: string;
  /** Discards it. Only for one that is known to hold no work. */
  giveBack(): Promise<void>;
}

const CHECKOUT_MS = 600_000;

export function allocateWorktree(context: Context, project: Repository, id: string): Promise<Worktree> {
  return context.locks.with(repositoryLock(context.disk, project), async () => {
    const [base, treehouse] = await Promise.all([
      findBase(context, project.topLevel),
      context.programs.find('treehouse', context.env.PATH ?? ''),
    ]);
    return (treehouse ? takeSlot : addWorktree)(context, project, id, base);
  });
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
  const { disk, git } = context;
  const leased = await leaseSlot(context, project.topLevel, id);
  const path = disk.realPath(leased) ?? leased;
  const slot = await git.locate(path);
  const isSlot =
    slot?.topLevel === path && slot.commonDirectory === project.commonDirectory && path !== project.topLevel;
  if (
    !isSlot ||
    (await readStatus(git.output, path)).changes.some((each) => each.path !== 'treehouse.toml')
  ) {
    throw new Refusal(
      'bad-slot',
      `treehouse leased ${leased}, which is not a clean worktree of the project; inspect it`,
    );
  }
  claimSlot(context, path, id);
  const giveBack = async (): Promise<void> => {
    await returnSlot(context, project.topLevel, path);
    await dropBranch(context, project.topLevel, id, base);
  };
  await git
    .output(path, ['checkout', '--quiet', ...branchOptions(context, id), base])
    .catch(async (error) => {
      await returnSlot(context, project.topLevel, path);
      throw error;
    });
  return { path, base, giveBack };
}

/** FirstMate's briefs have the worker make its branch. Elsewhere we do, so that no commit is left dangling. */
function branchOptions({ home }: Context, id: string): string[] {
  return home.checkout === undefined ? ['-b', `fm/${id}`] : ['--detach'];
}

async function dropBranch({ git, home }: Context, project: string, id: string, base: string): Promise<void> {
  if (home.checkout !== undefined) return;
  await git.run(project, ['update-ref', '-d', `refs/heads/fm/${id}`, base]);
}
