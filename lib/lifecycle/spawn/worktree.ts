// A worktree of the task's own: a durable treehouse lease where treehouse is installed, else a locked git worktree.

import { join } from 'node:path';
import { leaseSlot, readSlot, returnSlot, slotClaimPath, usesPool } from '../../claims/treehouse.ts';
import type { Journal } from '../../custody/record.ts';
import { repositoryLock } from '../../custody/repository.ts';
import { readLine } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import type { Repository } from '../../system/git.ts';
import { findDefaultBranches, findRepository, type Git, lookUp, SHELTERED } from '../../system/git.ts';
import { listPaths, readStatus } from '../../system/git-status.ts';
import { outputOf, type RunOptions } from '../../system/programs.ts';
import { isWithin } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { LONG_MS } from '../retire/objects.ts';
import { findRegistration, listRegistrations, removeWorktree } from '../retire/remove.ts';
import type { Lease, Spawning } from './journal.schema.ts';

/** Returns its path. A slot's is spelled as its pool has it. With an accepted base, nothing is fetched for it. */
export async function allocateWorktree(
  context: Context,
  journal: Journal<Spawning>,
  project: Repository,
  id: string,
  accepted?: string,
): Promise<string> {
  const { disk, git, host } = context;
  const { topLevel } = project;
  const isPooled = await usesPool(context);
  return context.locks.with(repositoryLock(disk, project), async () => {
    const base = accepted ?? (await findBase(context, topLevel));
    // Unless the worker makes its branch we do, so that no commit is left dangling.
    const made = host.spawn?.workerMakesBranch
      ? { base }
      : { base, branch: await requireFreeBranch(context, topLevel, id) };
    const onBranch = made.branch ? ['-b', made.branch] : ['--detach'];
    if (isPooled) {
      journal.store({ ...made, earlierLeases: listLeases(context, topLevel, id) });
      const slot = await leaseOwnSlot(context, journal, project, id, accepted);
      host.pool?.claim(context, slot, id);
      await requireClean(context, slot);
      await git.output(slot, ['checkout', '--quiet', ...onBranch, base], { timeoutMs: LONG_MS });
      return slot;
    }
    const worktree = ownWorktreePath(context, id);
    if (disk.stat(worktree) || findRegistration(disk, { id, project: topLevel }, worktree)) {
      const remedy = 'keep what you need from it, then `git worktree remove -f -f` it';
      throw new Refusal('worktree-exists', `${worktree} is left from an earlier task; ${remedy}`);
    }
    journal.store({ ...made, worktree });
    const options = ['--quiet', '--lock', '--reason', `fm-${id}`, ...onBranch];
    await git.output(topLevel, ['worktree', 'add', ...options, worktree, base], { timeoutMs: LONG_MS });
    return worktree;
  });
}

/** A real path, as git records it. */
export function ownWorktreePath({ disk, home }: Context, id: string): string {
  const directory = join(disk.realPath(home.directory) ?? home.directory, 'worktrees');
  return join(disk.realPath(directory) ?? directory, id);
}

async function requireFreeBranch(context: Context, project: string, id: string): Promise<string> {
  const branch = `fm/${id}`;
  if (!(await lookUp(context, project, ['rev-parse', '--verify', '--quiet', `refs/heads/${branch}`])))
    return branch;
  throw new Refusal(
    'worktree-exists',
    `${project} already has a branch ${branch}; rename or delete it, or choose another id`,
  );
}

/** Removes whatever of the journal's worktree, leases and branch is there. The caller holds the repository's lock. */
export async function releaseWorktree(context: Context, id: string, spawning: Spawning): Promise<void> {
  const { disk } = context;
  const { project, archive, branch, worktree } = spawning;
  const common = findRepository(disk, project)?.commonDirectory;
  // Our git has ended, and nobody else has had a reason to lock this branch.
  if (branch && common) disk.remove(join(common, 'refs/heads', `${branch}.lock`));
  const removal = { id, project, archive, branch };
  const held = spawning.leases.filter((lease) => readLease(context, lease.path, id)?.id === lease.id);
  for (const { path } of [...held, ...findUnnoted(context, id, spawning)]) {
    const slot = findRepository(disk, path);
    if (slot && slot.commonDirectory === common)
      await removeWorktree(context, { ...removal, worktree: slot.topLevel, isSlot: true });
    await returnSlot(context, project, path);
  }
  if (worktree || branch) await removeWorktree(context, { ...removal, worktree, isSlot: false });
}

/** The project's slots that are leased in this task's name, which a task of another home may have too. */
function listLeases(context: Context, project: string, id: string): Lease[] {
  return listRegistrations(context.disk, project).flatMap(
    ({ top }) => (top && readLease(context, top, id)) || [],
  );
}

function readLease(context: Context, path: string, id: string): Lease | undefined {
  const slot = readSlot(context, context.disk.realPath(path) ?? path)?.value;
  const isOurs = slot?.leased && slot.lease_holder === `fm-${id}`;
  return isOurs ? { path: slot.path, id: slot.lease_id ?? null } : undefined;
}

/** A lease that treehouse gave to a spawn which did not live to hear of it: new since then, and used by nobody. */
function findUnnoted(context: Context, id: string, { project, earlierLeases, leases }: Spawning): Lease[] {
  const { disk, processes } = context;
  if (earlierLeases === null) return [];
  const known = [...earlierLeases, ...leases];
  return listLeases(context, project, id).filter((lease) => {
    const slot = findRepository(disk, lease.path);
    if (slot === undefined || known.some((each) => each.path === lease.path && each.id === lease.id))
      return false;
    if (
      readLine(disk, join(slot.gitDirectory, 'HEAD')).startsWith('ref:') ||
      disk.stat(slotClaimPath(lease.path))
    )
      return false;
    const everyone = processes.inspect(
      processes.list().map(({ pid }) => pid),
      slot.topLevel,
    );
    return (
      !isSecondmateHome(context, lease.path) &&
      ![...everyone.values()].some(({ directory }) => isWithin(slot.topLevel, directory))
    );
  });
}

/** Clones of one origin share a pool. Another clone's slot is held meanwhile, so that it is not offered again. */
async function leaseOwnSlot(
  context: Context,
  journal: Journal<Spawning>,
  project: Repository,
  id: string,
  accepted: string | undefined,
): Promise<string> {
  const others: string[] = [];
  for (;;) {
    const path = await leaseSlot(context, project.topLevel, id, accepted);
    const slot = await context.git.locate(path);
    const isLinked = slot !== undefined && slot.gitDirectory !== slot.commonDirectory;
    const real = context.disk.realPath(path);
    if (!isLinked || slot.topLevel !== real || real === project.topLevel || others.includes(path))
      throw new Refusal('bad-slot', `treehouse leased ${path}, which is not a slot of a pool; inspect it`);
    if (isSecondmateHome(context, path))
      throw new Refusal('bad-slot', `treehouse leased ${path}, which is a secondmate's home; inspect it`);
    const leases = [...journal.state.leases, { path, id: readLease(context, path, id)?.id ?? null }];
    if (slot.commonDirectory === project.commonDirectory) {
      journal.store({ leases, earlierLeases: null });
      for (const other of others) await returnSlot(context, project.topLevel, other);
      return path;
    }
    journal.store({ leases });
    others.push(path);
  }
}

function isSecondmateHome({ disk }: Context, slot: string): boolean {
  return ['.fm-secondmate-home', '.fm-secondmate-parent'].some((name) => disk.stat(join(slot, name)));
}

/** treehouse hands out only a clean slot, so a change was made by its reset or its hooks, and is nobody's work. */
async function requireClean({ git }: Context, slot: string): Promise<void> {
  const { changes } = await readStatus(git.output, slot);
  const paths = changes.map(({ path }) => path).filter((path) => path !== 'treehouse.toml');
  if (paths.length === 0) return;
  const remedy = "have git ignore what treehouse's post_create hooks make, or mend the slot";
  throw new Refusal('bad-slot', `treehouse leased ${slot} with changes to ${listPaths(paths)}; ${remedy}`);
}

/** The tip of origin's default branch, or the project's own HEAD if it has no origin. */
export async function findBase(context: Context, project: string): Promise<string> {
  const { git, host } = context;
  const hasOrigin = (await lookUp(context, project, ['config', '--get', 'remote.origin.url'])) !== '';
  const named = hasOrigin && (await fetchOrigin(git, project));
  if (hasOrigin && !named && host.spawn?.needsDefaultBranch)
    throw new Refusal('no-default-branch', `the origin of ${project} names no default branch; set one there`);
  // A remote without one leaves the choice to the usual names.
  const branches = hasOrigin ? await findDefaultBranches(git, project) : [];
  const found =
    branches.find(({ origin }) => origin)?.origin ??
    (await lookUp(context, project, ['rev-parse', '--verify', '--quiet', 'HEAD^{commit}']));
  if (found !== '') return found;
  throw new Refusal('project-empty', `${project} has no commit to start from; make one first`);
}

/** Fetches, and notes which branch is origin's default now. False if it names none. */
export async function fetchOrigin(
  git: Git,
  project: string,
  call: Partial<RunOptions> = {},
): Promise<boolean> {
  const head = await git.output(project, ['ls-remote', '--symref', 'origin', 'HEAD'], call);
  const name = /^ref: refs\/heads\/(\S+)\tHEAD\n\w+\tHEAD$/m.exec(head)?.[1];
  if (name === undefined) return git.output(project, ['fetch', '--quiet', 'origin'], call).then(() => false);
  const tracking = `refs/remotes/origin/${name}`;
  const refspec = `+refs/heads/${name}:${tracking}`;
  // A shallow clone follows only the branch that it began with, which origin may since have dropped.
  const fetched = await git.run(
    project,
    ['-c', `remote.origin.fetch=${refspec}`, 'fetch', '--quiet', 'origin'],
    call,
  );
  if (fetched.end === 'exited' && fetched.exitCode !== 0)
    await git.output(project, ['fetch', '--quiet', 'origin', refspec], call);
  else outputOf('git', fetched);
  await git.output(project, ['symbolic-ref', 'refs/remotes/origin/HEAD', tracking], SHELTERED);
  return true;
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
