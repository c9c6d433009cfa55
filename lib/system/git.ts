// Running Git, and the questions that everyone asks of it. Absence is an answer; a Git that failed throws.
import { dirname, join, resolve } from 'node:path';
import { type Disk, readLine } from './disk.ts';
import { type Fingerprint, fingerprint, type LargeFiles } from './fingerprint.ts';
import { type Outcome, outputOf, type Programs, type RunOptions } from './programs.ts';

/** Real, absolute paths. */
export interface Repository {
  readonly topLevel: string;
  /** Shared by all worktrees of one repository. */
  readonly commonDirectory: string;
  /** This worktree's own part of it. */
  readonly gitDirectory: string;
}

export interface Git {
  run(directory: string, args: readonly string[], options?: Partial<RunOptions>): Promise<Outcome>;
  /** The output of a command that has to succeed, without its last line feed. */
  output(directory: string, args: readonly string[], options?: Partial<RunOptions>): Promise<string>;
  /** Undefined if the directory is absent or in no working tree. */
  locate(directory: string): Promise<Repository | undefined>;
  /** Changes nothing, not even the index's stat cache. */
  fingerprint(worktree: string, largeFiles?: LargeFiles): Promise<Fingerprint>;
}

const TIMEOUT_MS = 120_000;
const QUICK = /^(rev-parse|rev-list|config|symbolic-ref|for-each-ref|show-ref|merge-base|cat-file)$/;
const NO_WORKTREE =
  /not a git repository|must be run in a work tree|cannot change to .*: (No such file or|Not a) directory/s;

/** When we are called from a Git hook, these would point every Git command at the hook's repository. */
export const NO_GIT_LOCATION = {
  GIT_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_COMMON_DIR: undefined,
};

/** For a brief write. In a group of its own it outlives a kill of ours, and so leaves no lock file behind. */
export const SHELTERED = { onGroup: (): void => {} };

const ENVIRONMENT = {
  ...NO_GIT_LOCATION,
  GIT_OPTIONAL_LOCKS: '0',
  GIT_TERMINAL_PROMPT: '0',
  LC_ALL: 'C',
};

export function createGit(programs: Programs): Git {
  // Checks that are made side by side ask about the same directory.
  const locating = new Map<string, Promise<Repository | undefined>>();
  const git: Git = {
    run: (directory, args, options = {}) =>
      programs.run('git', ['-C', directory, ...args], {
        timeoutMs: TIMEOUT_MS,
        quick: QUICK.test(args[0] ?? ''),
        ...options,
        env: { ...ENVIRONMENT, ...options.env },
      }),
    output: async (...call) => outputOf('git', await git.run(...call)).replace(/\n$/, ''),
    locate(directory): Promise<Repository | undefined> {
      const answer =
        locating.get(directory) ?? locate(git, directory).finally(() => locating.delete(directory));
      locating.set(directory, answer);
      return answer;
    },
    fingerprint: (worktree, largeFiles = 'gmac') => fingerprint(git.output, worktree, largeFiles),
  };
  return git;
}

async function locate(git: Git, directory: string): Promise<Repository | undefined> {
  const asked = ['--show-toplevel', '--git-common-dir', '--git-dir'];
  const outcome = await git.run(directory, ['rev-parse', '--path-format=absolute', ...asked]);
  if (NO_WORKTREE.test(outcome.stderr)) return undefined;
  const [topLevel = '', commonDirectory = '', gitDirectory = ''] = outputOf('git', outcome).split('\n');
  return { topLevel, commonDirectory, gitDirectory };
}

/** Every value of each key, in Git's order. Sections and names are in lower case; a bare key has no value. */
export type GitConfig = ReadonlyMap<string, readonly (string | undefined)[]>;

export async function readGitConfig(git: Git, { topLevel }: Repository): Promise<GitConfig> {
  const config = new Map<string, (string | undefined)[]>();
  const listing = await git.output(topLevel, ['config', '--list', '-z']);
  for (const entry of listing.split('\0').filter(Boolean)) {
    const [, key = '', value] = /^([^\n]*)(?:\n(.*))?$/s.exec(entry) ?? [];
    const values = config.get(key) ?? [];
    values.push(value);
    config.set(key, values);
  }
  return config;
}

interface Place {
  readonly git: Git;
  readonly repository: Repository;
}

/** The output of a command that has to succeed, in the place's worktree. */
export function askGit(
  place: Place,
  args: readonly string[],
  options?: Partial<RunOptions>,
): Promise<string> {
  return place.git.output(place.repository.topLevel, args, options);
}

export async function resolveCommit({ git, repository }: Place, name: string): Promise<string | undefined> {
  const args = ['rev-parse', '--quiet', '--verify', '--end-of-options', `${name}^{commit}`];
  const outcome = await git.run(repository.topLevel, args);
  return outcome.exitCode === 1 ? undefined : outputOf('git', outcome).trim();
}

/** Whether the commit is that head, or an ancestor of it. */
export async function contains({ git, repository }: Place, head: string, commit: string): Promise<boolean> {
  if (head === commit) return true;
  const outcome = await git.run(repository.topLevel, ['merge-base', '--is-ancestor', commit, head]);
  if (outcome.exitCode === 1 || outcome.stderr.includes(`Not a valid commit name ${commit}`)) return false;
  outputOf('git', outcome);
  return true;
}

export interface DefaultBranch {
  readonly name: string;
  /** Origin has named it. Otherwise it only has one of the usual names. */
  readonly isNamed: boolean;
  /** Its tip here, and at origin as last fetched. */
  readonly local: string | undefined;
  readonly origin: string | undefined;
}

/** What may be a clone's default branch, likeliest first. It uses no network. */
export async function findDefaultBranches(git: Git, directory: string): Promise<DefaultBranch[]> {
  const [local, origin] = ['refs/heads/', 'refs/remotes/origin/'];
  const format = '--format=%(refname) %(objectname) %(symref)';
  const listing = await git.output(directory, ['for-each-ref', format, local, origin]);
  const rows = listing.split('\n').map((row) => row.split(' '));
  const rowOf = (ref: string): string[] => rows.find(([name]) => name === ref) ?? [];
  const named = rowOf(`${origin}HEAD`)[2]?.replace(origin, '');
  return [...new Set([...(named ? [named] : []), 'main', 'master'])].map((name) => ({
    name,
    isNamed: name === named,
    local: rowOf(local + name)[1],
    origin: rowOf(origin + name)[1],
  }));
}

/** Empty for something that is not there, for which Git exits 1 in silence. Any other failure throws. */
export async function lookUp(
  { git }: Pick<Place, 'git'>,
  directory: string,
  args: string[],
): Promise<string> {
  const outcome = await git.run(directory, args);
  return outcome.exitCode === 1 && outcome.stderr === '' ? '' : outputOf('git', outcome).replace(/\n$/, '');
}

/** The real git directory of the working tree around a directory. It costs a few reads and no subprocess. */
export function findGitDirectory(disk: Disk, directory: string): string | undefined {
  const marker = disk.realPath(join(directory, '.git'));
  if (marker === undefined) {
    return dirname(directory) === directory ? undefined : findGitDirectory(disk, dirname(directory));
  }
  if (disk.stat(marker)?.kind !== 'file') return marker;
  return disk.realPath(resolve(directory, readLine(disk, marker).replace(/^gitdir: /, '')));
}

/** What `git.locate` says of the top level of a working tree, as cheaply. */
export function findRepository(disk: Disk, worktree: string): Repository | undefined {
  const topLevel = disk.realPath(worktree);
  const gitDirectory = topLevel && findGitDirectory(disk, topLevel);
  if (!topLevel || !gitDirectory) return undefined;
  const commonDirectory = disk.realPath(
    resolve(gitDirectory, readLine(disk, join(gitDirectory, 'commondir'))),
  );
  return commonDirectory === undefined ? undefined : { topLevel, gitDirectory, commonDirectory };
}
