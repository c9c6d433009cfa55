// The git objects that only a worktree keeps alive: through its HEAD, branch, reflogs, index or unfinished operations.
import { join } from 'node:path';
import { type Disk, readLine } from '../../system/disk.ts';
import { type Git, lookUp, SHELTERED } from '../../system/git.ts';
import type { Environment } from '../../system/system.ts';
import { filledLines } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';

export interface Checkout {
  readonly top: string;
  readonly gitDirectory: string;
}

/** A task that is ending, and where what it leaves goes. */
export interface Keeper {
  readonly id: string;
  readonly project: string;
  readonly archive: string;
}

export const LONG_MS = 600_000;
export const RETIRED_REFS = 'refs/fm/retired';
const AUTHOR = {
  GIT_AUTHOR_NAME: 'fm-custody',
  GIT_AUTHOR_EMAIL: 'fm-custody@localhost',
  GIT_COMMITTER_NAME: 'fm-custody',
  GIT_COMMITTER_EMAIL: 'fm-custody@localhost',
};

const FETCH_MS = 30_000;
const OBJECT_ID = /\b(?:[\da-f]{64}|[\da-f]{40})\b/g;
/** These are read through git, or hold nothing of this worktree's own. */
const UNSCANNED = /^(index|sharedindex\..*|modules|AUTO_MERGE|FETCH_HEAD|fm-scratch)$/;

/** A git command on a git directory alone, whatever has become of its files. */
export function inGitDirectory(gitDirectory: string, ...args: string[]): [string, string[]] {
  return [gitDirectory, ['--git-dir=.', '--work-tree=.', ...args]];
}

/** Our temporary files, which go with the worktree even if we are killed. */
export function scratchPath(gitDirectory: string): string {
  return join(gitDirectory, 'fm-scratch');
}

/** Makes that directory afresh. Git keeps its index there, when it is given `env`. */
export function makeScratch(disk: Disk, gitDirectory: string): { scratch: string; env: Environment } {
  const scratch = scratchPath(gitDirectory);
  disk.remove(scratch);
  disk.makeDirectory(scratch);
  return { scratch, env: { GIT_INDEX_FILE: join(scratch, 'index') } };
}

/** Empty if there is no commit yet. */
export function readHead(context: Context, gitDirectory: string): Promise<string> {
  return lookUp(
    context,
    ...inGitDirectory(gitDirectory, 'rev-parse', '--verify', '--quiet', 'HEAD^{commit}'),
  );
}

/** It is noted in the archive, so that a later run can still tell of it. */
export async function keepObject(context: Context, keeper: Keeper, object: string): Promise<void> {
  const ref = `${RETIRED_REFS}/${keeper.id}/${object.slice(0, 12)}`;
  context.disk.makeDirectory(keeper.archive);
  context.disk.append(join(keeper.archive, 'kept-refs'), `${ref}\n`);
  await context.git.output(keeper.project, ['update-ref', ref, object], SHELTERED);
}

export function listKeptRefs(disk: Disk, archive: string): string[] {
  return [...new Set(filledLines(readLine(disk, join(archive, 'kept-refs'))))];
}

/**
 * Gives a ref to whatever no lasting ref reaches: one each to the branch, HEAD and the index, and one to all that
 * was amended, reset or left behind. Returns the tip that the branch had, if it had one.
 */
export async function keepObjects(
  context: Context,
  keeper: Keeper,
  gitDirectory: string | undefined,
  branch: string | undefined,
): Promise<string> {
  const { git } = context;
  const { id, project } = keeper;
  const ref = `refs/heads/${branch}`;
  const tip = branch ? await lookUp(context, project, ['rev-parse', '--verify', '--quiet', ref]) : '';
  const head = gitDirectory ? await readHead(context, gitDirectory) : '';
  const staged = gitDirectory ? await commitIndex(context, keeper, gitDirectory, head) : '';
  const mentions = [
    tip && (await git.output(project, ['rev-list', '--walk-reflogs', ref, '--'])),
    ...(gitDirectory ? await readMentions(context, gitDirectory, head) : []),
  ];
  const input = [...new Set(mentions.join('\n').match(OBJECT_ID))].join('\n');
  const check = ['cat-file', '--batch-check=%(objectname) %(objecttype)'];
  const types = await git.output(project, check, { input, env: { GIT_NO_LAZY_FETCH: '1' } });
  const ofType = (type: string): string[] => types.match(new RegExp(`^\\w+(?= (?:${type})$)`, 'gm')) ?? [];

  const named = [tip, head, staged].filter(Boolean);
  const lasting = [...(branch ? [`--exclude=${branch}`] : []), '--branches', '--tags', '--remotes'];
  const walk = ['rev-list', '--parents', '--stdin', '--not', ...lasting, `--glob=${RETIRED_REFS}`];
  const strays = await git.output(project, walk, { input: [...named, ...ofType('commit')].join('\n') });
  const rows = filledLines(strays).map((row) => row.split(' '));
  const parents = new Set(rows.flatMap((row) => row.slice(1)));
  const stray = rows.map(([commit = '']) => commit);
  const left = stray.filter((commit) => !parents.has(commit) && !named.includes(commit));
  const gathered =
    left.length > 1
      ? [await commitTree(git, project, `${left[0]}^{tree}`, left, `Commits that task ${id} left behind`)]
      : left;
  const kept = [...named.filter((each) => stray.includes(each)), ...gathered, ...ofType('tag|tree|blob')];
  for (const object of new Set(kept)) await keepObject(context, keeper, object);
  return tip;
}

/** Text that may name objects. Git is asked for the refs and their log, which need not be in text files. */
async function readMentions({ disk, git }: Context, gitDirectory: string, head: string): Promise<string[]> {
  const ask = (...args: string[]): Promise<string> => git.output(...inGitDirectory(gitDirectory, ...args));
  const read = (path: string): string[] => {
    const kind = disk.stat(path)?.kind;
    if (kind === 'directory') return disk.list(path).flatMap((name) => read(join(path, name)));
    return kind === 'file' ? [readLine(disk, path)] : [];
  };
  return [
    await ask('for-each-ref', '--format=%(objectname)', 'refs/worktree', 'refs/bisect', 'refs/rewritten'),
    head && (await ask('rev-list', '--walk-reflogs', 'HEAD', '--')),
    ...disk
      .list(gitDirectory)
      .flatMap((name) => (UNSCANNED.test(name) ? [] : read(join(gitDirectory, name)))),
  ];
}

/** A commit of what is staged, if anything is. Each side of a conflict is a file of its own, `<path>~<stage>`. */
async function commitIndex(
  context: Context,
  { id, project }: Keeper,
  gitDirectory: string,
  head: string,
): Promise<string> {
  const { disk, git } = context;
  if (!(await hasStaged(context, gitDirectory, head))) return '';
  const listing = await git.output(...inGitDirectory(gitDirectory, 'ls-files', '--stage', '-z'), {
    encoding: 'latin1',
  });
  const entries = listing.replace(/ ([123])\t([^\0]+)/g, ' 0\t$2~$1');
  const { env } = makeScratch(disk, gitDirectory);
  const input = Buffer.from(entries, 'latin1');
  await git.output(...inGitDirectory(gitDirectory, 'update-index', '-z', '--index-info'), { env, input });
  const tree = await git.output(...inGitDirectory(gitDirectory, 'write-tree'), { env });
  return commitTree(git, project, tree, head ? [head] : [], `What task ${id} had staged`);
}

async function hasStaged({ disk, git }: Context, gitDirectory: string, head: string): Promise<boolean> {
  if (disk.stat(join(gitDirectory, 'index')) === undefined) return false;
  const compare = ['diff-index', '--cached', '--quiet', '--ignore-submodules=none', head, '--'];
  return head === '' || (await git.run(...inGitDirectory(gitDirectory, ...compare))).exitCode !== 0;
}

export function commitTree(
  git: Git,
  directory: string,
  tree: string,
  parents: string[],
  message: string,
): Promise<string> {
  const options = ['--no-gpg-sign', '-m', message, ...parents.flatMap((parent) => ['-p', parent])];
  return git.output(directory, ['commit-tree', ...options, tree], { env: AUTHOR });
}

/** The repositories of a worktree's submodules, innermost first. They outlast their checkouts. */
export function listModules(disk: Disk, gitDirectory: string): string[] {
  const search = (directory: string): string[] =>
    disk.list(directory).flatMap((name) => {
      const path = join(directory, name);
      if (disk.stat(path)?.kind !== 'directory') return [];
      return disk.stat(join(path, 'HEAD'))?.kind === 'file'
        ? [...listModules(disk, path), path]
        : search(path);
    });
  return search(join(gitDirectory, 'modules'));
}

/** Whether a submodule's origin has, just now, all that its repository holds. Any failure is a no. */
export async function isAllAtOrigin(context: Context, module: string): Promise<boolean> {
  const { disk, git } = context;
  if (listModules(disk, module).length + disk.list(join(module, 'worktrees')).length > 0) return false;
  const there = 'refs/fm/origin';
  const options = ['--quiet', '--prune', '--no-tags', '--no-recurse-submodules', '--no-auto-gc', '--refmap='];
  const refspecs = ['heads', 'tags'].map((kind) => `+refs/${kind}/*:${there}/${kind}/*`);
  const fetch = inGitDirectory(module, 'fetch', ...options, 'origin', ...refspecs);
  if ((await git.run(...fetch, { timeoutMs: FETCH_MS })).exitCode !== 0) return false;
  const walk = ['rev-list', '--objects', '--all', '--reflog', '--not', `--glob=${there}`];
  const own = await git.run(...inGitDirectory(module, ...walk));
  return own.exitCode === 0 && own.stdout === '' && !(await hasStaged(context, module, 'HEAD'));
}
