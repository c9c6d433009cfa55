// Everything in a worktree that removing it could lose.
import { basename, dirname, join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import type { Repository } from '../../system/git.ts';
import { listPaths, readWorktree, whyUnclean } from '../../system/git-status.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';

// Names a commit or a stash that none of a repository's remotes has.
const UNPUSHED = [
  'rev-list',
  '-1',
  '--ignore-missing',
  'HEAD',
  'refs/stash',
  '--branches',
  '--not',
  '--remotes',
  '--',
];

/** Why some work is in no commit of the project's repository, if any is. */
export async function findUnsaved(
  context: Context,
  { id }: Task,
  worktree: Repository,
): Promise<string | undefined> {
  const { topLevel } = worktree;
  const state = await readWorktree(context, worktree);
  const unclean = whyUnclean(state);
  if (unclean) return `${unclean}; commit or remove that in ${topLevel}`;
  const stash = await findStash(context, topLevel, [`fm/${id}`, state.branch ?? '(no branch)']);
  if (stash) return `it has stashed work (${stash}); apply or drop that in ${topLevel}`;
  return (await findUnseen(context, topLevel)) ?? findShelved(context, worktree);
}

/** Commits of a submodule that has since been removed or deinitialized. */
async function findShelved(
  { disk, git }: Context,
  { topLevel, gitDirectory }: Repository,
): Promise<string | undefined> {
  for (const path of listModules(disk, join(gitDirectory, 'modules'))) {
    if ((await git.output(topLevel, ['--git-dir', path, '--work-tree', topLevel, ...UNPUSHED])) !== '')
      return `a former submodule has work that is on no remote; push it from ${path}, or remove that directory`;
  }
  return undefined;
}

async function findUnseen(context: Context, worktree: string): Promise<string | undefined> {
  const { disk, git } = context;
  const submodules = await listSubmodules(context, worktree);
  const hidden = await listHiddenChanges(context, worktree, submodules);
  if (hidden.length > 0)
    return `git status is told to overlook changes to ${listPaths(hidden)}; commit or undo them in ${worktree}`;
  const filled = submodules.absent.filter((path) => disk.list(join(worktree, path)).length > 0);
  if (filled.length > 0)
    return `the submodule ${listPaths(filled)} is not checked out, but holds files; move them out of ${worktree}`;
  for (const path of submodules.checkedOut) {
    if ((await git.output(join(worktree, path), UNPUSHED)) !== '')
      return `the submodule ${path} has work that is on no remote; push it from ${worktree}`;
  }
  // Such a name does not survive being read as text, so its file could not be moved to the archive.
  const misnamed = (await listIgnored(context, worktree, submodules)).find(
    (path) => path.includes('\ufffd') && disk.stat(join(worktree, path)) === undefined,
  );
  return (
    misnamed && `the name of the ignored file ${misnamed} is not UTF-8; rename or remove it in ${worktree}`
  );
}

/** The task's branch, its worktree's HEAD, and each detached HEAD that was left behind on no branch. */
export async function findTips(context: Context, task: Task, present: boolean): Promise<string[]> {
  const { git } = context;
  const isAnothers = !present && context.disk.stat(task.worktree) !== undefined;
  const head = isAnothers ? undefined : (await findRegistration(context, task))?.head;
  const named = [
    'rev-list',
    '--no-walk',
    '--ignore-missing',
    `refs/heads/fm/${task.id}`,
    ...(head ? [head] : []),
    '--',
  ];
  const tips = (await git.output(task.project, named)).split('\n');
  const moves = present ? await git.output(task.worktree, ['log', '-g', '--format=%gs', 'HEAD', '--']) : '';
  for (const [, left = ''] of moves.matchAll(/^checkout: moving from ([\da-f]{40,64}) /gm)) {
    const stray = ['rev-list', '-1', '--ignore-missing', left, '--not', '--branches', '--remotes', '--'];
    tips.push(await git.output(task.project, stray));
  }
  return [...new Set(tips)].filter(Boolean);
}

/** The repository's own entry for the task's worktree, which outlasts the directory. */
export async function findRegistration(
  { git, disk }: Context,
  { project, worktree }: Task,
): Promise<{ head: string | undefined } | undefined> {
  const entries = (await git.output(project, ['worktree', 'list', '--porcelain'])).split('\n\n');
  const entry = entries.find((each) => each.startsWith(`worktree ${disk.realPath(worktree) ?? worktree}\n`));
  return entry === undefined ? undefined : { head: /^HEAD (?!0+$)(\w+)$/m.exec(entry)?.[1] };
}

/** All worktrees share one stash, so an entry is the task's by the branch that it was made on. */
async function findStash(
  { git }: Context,
  worktree: string,
  branches: string[],
): Promise<string | undefined> {
  const entries = (await git.output(worktree, ['stash', 'list', '--format=%gd %s'])).split('\n');
  return entries.find((entry) => branches.includes(/^\S+ (?:WIP on|On) ([^:]+):/.exec(entry)?.[1] ?? ''));
}

// What a worktree holds that a clean `git status` says nothing of. Paths are relative to its top.

interface Submodules {
  /** At any depth. */
  readonly checkedOut: string[];
  /** Git takes the directory of any other for empty, whatever is in it. */
  readonly absent: string[];
}

async function listSubmodules(context: Context, worktree: string): Promise<Submodules> {
  const { disk, git } = context;
  const found: Submodules = { checkedOut: [], absent: [] };
  const visit = async (parent: string): Promise<void> => {
    const listing = await git.output(join(worktree, parent), ['ls-files', '--stage', '-z']);
    for (const entry of listing.split('\0').filter((each) => each.startsWith('160000 '))) {
      const path = join(parent, entry.slice(entry.indexOf('\t') + 1));
      const isCheckedOut = disk.stat(join(worktree, path, '.git')) !== undefined;
      found[isCheckedOut ? 'checkedOut' : 'absent'].push(path);
      if (isCheckedOut) await visit(path);
    }
  };
  await visit('.');
  return found;
}

/** The repositories of submodules, which outlast their checkouts but go with the worktree. */
function listModules(disk: Disk, directory: string): string[] {
  return disk.list(directory).flatMap((name) => {
    const path = join(directory, name);
    if (disk.stat(path)?.kind !== 'directory') return [];
    const isRepository = disk.stat(join(path, 'HEAD')) !== undefined;
    return isRepository ? [path, ...listModules(disk, join(path, 'modules'))] : listModules(disk, path);
  });
}

/** A directory that is ignored as a whole is one entry. */
function listIgnored({ git }: Context, worktree: string, submodules: Submodules): Promise<string[]> {
  const ignored = ['ls-files', '--others', '--ignored', '--exclude-standard', '--directory', '-z'];
  return collect(worktree, submodules, async (directory) =>
    (await git.output(directory, ignored)).split('\0').filter(Boolean),
  );
}

/** Files marked assume-unchanged or skip-worktree that differ from the index. */
function listHiddenChanges(
  { git, disk }: Context,
  worktree: string,
  submodules: Submodules,
): Promise<string[]> {
  return collect(worktree, submodules, async (directory) => {
    const listing = await git.output(directory, ['ls-files', '-v', '--stage', '-z']);
    const marked = listing.split('\0').flatMap((entry) => {
      const [, blob, path] = /^[a-zS] \d+ (\w+) \d\t(.+)$/s.exec(entry) ?? [];
      return path !== undefined && disk.stat(join(directory, path))?.kind === 'file' ? { blob, path } : [];
    });
    if (marked.length === 0) return [];
    const input = marked.map(({ path }) => `${path}\n`).join('');
    const blobs = (await git.output(directory, ['hash-object', '--stdin-paths'], { input })).split('\n');
    return marked.flatMap(({ blob, path }, index) => (blob === blobs[index] ? [] : path));
  });
}

async function collect(
  worktree: string,
  { checkedOut }: Submodules,
  list: (directory: string) => Promise<string[]>,
): Promise<string[]> {
  const found: string[][] = [];
  for (const inside of ['.', ...checkedOut]) {
    const paths = await list(join(worktree, inside));
    found.push(paths.map((path) => join(inside, path.replace(/\/$/, ''))));
  }
  return found.flat();
}

// The files of a retired task that git ignores. Git cannot tell a build product from a note or a key that
// someone was careful not to commit, so only what is known to be a cache is ever let go.

/** A pool exists to hand its caches on, so in a slot they stay. */
export async function archiveIgnored(
  context: Context,
  worktree: string,
  archive: string,
  { isSlot }: { isSlot: boolean },
): Promise<void> {
  const { disk } = context;
  const ignored = new Set(await listIgnored(context, worktree, await listSubmodules(context, worktree)));
  for (const path of ignored) {
    if (isInsideAny(ignored, path)) continue;
    const folder = isCache(disk, join(worktree, path)) ? 'caches' : 'ignored';
    if (isSlot && folder === 'caches') continue;
    disk.makeDirectory(dirname(join(archive, folder, path)));
    disk.move(join(worktree, path), join(archive, folder, path));
  }
}

/** Git lists both a directory that holds only ignored files, and those files. */
function isInsideAny(directories: ReadonlySet<string>, path: string): boolean {
  const parent = dirname(path);
  return parent !== '.' && (directories.has(parent) || isInsideAny(directories, parent));
}

function isCache(disk: Disk, path: string): boolean {
  const holds = (name: string): boolean => disk.stat(join(path, name)) !== undefined;
  const name = basename(path);
  if (disk.stat(path)?.kind !== 'directory') return false;
  if (name === 'node_modules' || name === '__pycache__') return true;
  return holds('CACHEDIR.TAG') || (/^\.?venv$/.test(name) && holds('pyvenv.cfg'));
}
