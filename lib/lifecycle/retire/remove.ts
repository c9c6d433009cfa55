// The one way in which a worktree is removed. What is proven to exist elsewhere is deleted, objects get a ref, and
// the rest is moved to the archive. So it needs no clearance, and may be cut short and repeated at any point.
import { basename, dirname, join, relative, resolve } from 'node:path';
import { type Disk, readLine } from '../../system/disk.ts';
import { unless } from '../../system/errors.ts';
import { findRepository, SHELTERED } from '../../system/git.ts';
import { isWithin } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { listIncluded } from '../spawn/prepare.ts';
import { areSame, DENIED, findRepositories, isCache, moveAside, readPointer, sortFiles } from './files.ts';
import {
  type Checkout,
  isAllAtOrigin,
  type Keeper,
  keepObjects,
  LONG_MS,
  listKeptRefs,
  listModules,
  scratchPath,
} from './objects.ts';

export interface Removal extends Keeper {
  /** Its real path, which need not exist. Undefined if only the branch is left to remove. */
  readonly worktree: string | undefined;
  /** A slot is made fit for its pool: the files of its commit and its caches stay. The caller gives it back. */
  readonly isSlot: boolean;
  readonly branch: string | undefined;
}

export interface Kept {
  readonly refs: string[];
  /** What stays in the archive until a person removes it. */
  readonly paths: string[];
}

/** What git keeps about a worktree for its own use. Each object that these name has been given a ref. */
const BOOKKEEPING =
  /^((\w+_)?HEAD|AUTO_MERGE|COMMIT_EDITMSG|index|sharedindex\..*|logs|refs|reftable|commondir|gitdir|locked|.*\.lock|fm-scratch)$/;

/** The caller holds the repository's lock, and has made sure that nothing writes in the worktree. */
export async function removeWorktree(context: Context, removal: Removal): Promise<void> {
  const { disk } = context;
  const { worktree, archive, isSlot } = removal;
  const registered = worktree && findRegistration(disk, removal, worktree);
  const isWhole =
    registered && ['HEAD', 'commondir', 'gitdir'].every((name) => readLine(disk, join(registered, name)));
  const gitDirectory = isWhole ? registered : undefined;
  // A half-made one can make git fail in the whole repository.
  if (registered && !isWhole && !isSlot) unregister(disk, registered, archive);
  const tip = await keepObjects(context, removal, gitDirectory, removal.branch);
  if (worktree && disk.stat(worktree)) await removeFiles(context, removal, worktree, gitDirectory);
  if (worktree && gitDirectory) await removeModules(context, { top: worktree, gitDirectory }, archive);
  if (worktree) await reconnect(context, archive, worktree, gitDirectory);
  if (gitDirectory && !isSlot) unregister(disk, gitDirectory, archive);
  if (tip) await removeBranch(context, removal, tip);
}

export function listKept(disk: Disk, archive: string): Kept {
  const inside = (folder: string): string[] =>
    disk.list(join(archive, folder)).map((name) => join(archive, folder, name));
  const others = inside('git').filter((path) => basename(path) !== 'modules');
  return {
    refs: listKeptRefs(disk, archive),
    paths: [...inside('ignored'), ...listModules(disk, join(archive, 'git')), ...others],
  };
}

/** The worktree's git directory, which outlasts its files. */
export function findRegistration(
  disk: Disk,
  { id, project }: Omit<Keeper, 'archive'>,
  worktree: string,
): string | undefined {
  const all = listRegistrations(disk, project);
  const pointer = readPointer(disk, worktree);
  const own = pointer && disk.realPath(pointer);
  const found =
    all.find(({ top }) => top === worktree) ??
    // It has been moved here. A copy's original would still be there.
    all.find(({ gitDirectory, top }) => gitDirectory === own && top !== undefined && !disk.stat(top)) ??
    // Git was killed before it had written where the worktree is.
    all.find(
      ({ gitDirectory, top }) =>
        top === undefined && readLine(disk, join(gitDirectory, 'locked')) === `fm-${id}`,
    );
  return found?.gitDirectory;
}

export function listRegistrations(
  disk: Disk,
  project: string,
): { gitDirectory: string; top: string | undefined }[] {
  const repository = findRepository(disk, project);
  if (repository === undefined) throw new Error(`the project ${project} is gone; restore it`);
  const directory = join(repository.commonDirectory, 'worktrees');
  return disk.list(directory).map((name) => ({
    gitDirectory: join(directory, name),
    top: readBackPointer(disk, join(directory, name)),
  }));
}

function readBackPointer(disk: Disk, gitDirectory: string): string | undefined {
  const text = readLine(disk, join(gitDirectory, 'gitdir'));
  return text === '' ? undefined : dirname(resolve(gitDirectory, text));
}

async function removeFiles(
  context: Context,
  removal: Removal,
  top: string,
  gitDirectory: string | undefined,
): Promise<void> {
  const { disk } = context;
  const { archive, isSlot } = removal;
  const aside = (path: string, folder: string): void =>
    moveAside(disk, path, join(archive, folder, relative(top, path)));
  // What we may not delete or move by itself goes with its parent.
  const ifAllowed = (act: () => void): void => unless(DENIED, act);
  const project = await context.git.locate(removal.project);
  if (project) await removeCopies(context, project.topLevel, top);
  const { proven, rest, directories, submodules, hasChanges } = await sortFiles(context, top, gitDirectory);
  for (const path of rest) {
    if (unless([...DENIED, 'EBUSY'], () => disk.removeIfEmpty(path))) continue;
    const repositories = findRepositories(disk, path);
    for (const inner of repositories) lockIfLinked(disk, inner, removal.id);
    if (repositories.length === 0 && isCache(disk, path)) {
      if (!isSlot) ifAllowed(() => aside(path, 'caches'));
    } else if (isSlot) aside(path, 'ignored');
  }
  const goes = (path: string): boolean => !isSlot || submodules.some((each) => isWithin(each, dirname(path)));
  for (const path of proven.filter(goes)) ifAllowed(() => disk.remove(path));
  if (!isSlot && gitDirectory && readPointer(disk, top)) disk.remove(join(top, '.git'));
  for (const path of directories.filter(goes)) ifAllowed(() => disk.removeIfEmpty(path));
  if (!isSlot && disk.stat(top)) aside(top, 'ignored');
  if (isSlot && gitDirectory) await resetSlot(context, top, gitDirectory, hasChanges);
}

/** So that secrets do not pile up in the archive. A copy that the project no longer has is the only one. */
async function removeCopies(context: Context, project: string, top: string): Promise<void> {
  const { disk } = context;
  for (const inside of await listIncluded(context, project)) {
    const [copy, original] = [join(top, inside), join(project, inside)];
    unless(DENIED, () => {
      const isOwn = disk.realPath(copy) === copy && !isWithin(top, disk.realPath(original) ?? top);
      if (!isOwn || !areSame(disk, copy, original)) return;
      disk.remove(copy);
      removeEmptyParents(disk, copy, top);
    });
  }
}

/** Up to `top`, which stays. */
function removeEmptyParents(disk: Disk, path: string, top: string): void {
  const parent = dirname(path);
  if (parent !== top && disk.removeIfEmpty(parent)) removeEmptyParents(disk, parent, top);
}

async function resetSlot(
  { disk, git }: Context,
  top: string,
  gitDirectory: string,
  hasChanges: boolean,
): Promise<void> {
  for (const name of ['index.lock', 'HEAD.lock']) disk.remove(join(gitDirectory, name));
  await git.output(top, ['update-ref', '--no-deref', 'HEAD', 'HEAD'], SHELTERED);
  if (!hasChanges) return;
  // With the index go its orders to overlook files, which would keep them from being restored.
  disk.remove(join(gitDirectory, 'index'));
  await git.output(top, ['reset', '--quiet', '--hard', '--no-recurse-submodules'], { timeoutMs: LONG_MS });
}

async function removeModules(
  context: Context,
  { top, gitDirectory }: Checkout,
  archive: string,
): Promise<void> {
  const { disk } = context;
  const [modules, scratch] = [join(gitDirectory, 'modules'), scratchPath(gitDirectory)];
  const files = join(archive, 'ignored');
  const inUse = findRepositories(disk, files).map((kept) =>
    readPointer(disk, kept, join(top, relative(files, kept))),
  );
  for (const module of listModules(disk, gitDirectory)) {
    if (inUse.includes(module) || !(await isAllAtOrigin(context, module))) continue;
    disk.remove(scratch);
    disk.rename(module, scratch);
    removeEmptyParents(disk, module, gitDirectory);
  }
  disk.remove(scratch);
  if (disk.stat(modules)) moveAside(disk, modules, join(archive, 'git', 'modules'));
}

/** Once a worktree within ours has moved, only a lock keeps git from pruning its HEAD and index. */
function lockIfLinked(disk: Disk, top: string, id: string): void {
  const gitDirectory = readPointer(disk, top);
  if (gitDirectory && readBackPointer(disk, gitDirectory) === top)
    disk.create(join(gitDirectory, 'locked'), `set aside when task ${id} ended\n`, { mode: 0o644 });
}

/** Repositories and worktrees know each other by path, so those that moved are told where the others are now. */
async function reconnect(
  context: Context,
  archive: string,
  worktree: string,
  gitDirectory: string | undefined,
): Promise<void> {
  const { disk, git } = context;
  const real = disk.realPath(archive) ?? archive;
  const [files, rest] = [join(real, 'ignored'), join(real, 'git')];
  const movedTo = (path: string): string => {
    if (isWithin(worktree, path)) return join(files, relative(worktree, path));
    return gitDirectory && isWithin(gitDirectory, path) ? join(rest, relative(gitDirectory, path)) : path;
  };
  const checkouts = findRepositories(disk, files);
  for (const top of checkouts) {
    const before = join(worktree, relative(files, top));
    const pointer = readPointer(disk, top, before);
    const target = pointer && movedTo(pointer);
    if (!target || !disk.stat(target)) continue;
    if (readBackPointer(disk, target) === before)
      disk.replace(join(target, 'gitdir'), `${top}/.git\n`, { mode: 0o644 });
    if (readPointer(disk, top) !== target)
      disk.replace(join(top, '.git'), `gitdir: ${target}\n`, { mode: 0o644 });
  }
  const modules = listModules(disk, rest);
  for (const module of modules)
    await git.run(
      archive,
      ['config', '--file', join(module, 'config'), '--unset', 'core.worktree'],
      SHELTERED,
    );
  for (const repository of [...modules, ...checkouts.flatMap((top) => [top, join(top, '.git')])]) {
    const isRepository = ['HEAD', 'worktrees'].every((name) => disk.stat(join(repository, name)));
    if (isRepository) await git.run(repository, ['worktree', 'repair']);
  }
}

/** One rename takes it out of git's sight, so that git never finds it half there. */
function unregister(disk: Disk, gitDirectory: string, archive: string): void {
  for (const name of disk.list(gitDirectory).filter((each) => !BOOKKEEPING.test(each)))
    moveAside(disk, join(gitDirectory, name), join(archive, 'git', name));
  const discarded = scratchPath(dirname(dirname(gitDirectory)));
  disk.remove(discarded);
  disk.rename(gitDirectory, discarded);
  disk.remove(discarded);
}

/** Only at the commit that was kept, and never from under another worktree. */
async function removeBranch({ git }: Context, { project, branch }: Removal, tip: string): Promise<void> {
  const ref = `refs/heads/${branch}`;
  const found = await git.output(project, ['for-each-ref', '--format=%(objectname)%(worktreepath)', ref]);
  if (found === tip) await git.output(project, ['update-ref', '-d', ref, tip], SHELTERED);
}
