// The state of a worktree. It has one reading of `git status`, which no setting can make overlook a change.

import { join } from 'node:path';
import type { Disk } from './disk.ts';
import type { Git, Repository } from './git.ts';

export interface GitStatus {
  /** Null on a branch that has no commit yet. */
  readonly head: string | null;
  /** Null when HEAD is detached. */
  readonly branch: string | null;
  readonly changes: readonly FileChange[];
}

export interface FileChange {
  readonly path: string;
  /** `unstaged` if the file differs from the index, whether or not something is staged as well. */
  readonly kind: 'staged' | 'unstaged' | 'unmerged' | 'untracked';
}

// Settings reach the `git status` that Git runs in each submodule. Options do not.
const SETTINGS = ['status.showUntrackedFiles=all', 'diff.ignoreSubmodules=none', 'core.fsmonitor=false'];
const OPTIONS = [
  '--porcelain=v2',
  '-z',
  '-b',
  '--ignore-submodules=none',
  '--no-renames',
  '--no-ahead-behind',
];
const CHANGE = /^(?:1 .(.)(?: [^ ]+){6}|(u)(?: [^ ]+){9}|\?) (.+)$/s;

/** `entries` are the changes as Git printed them. `latin1` keeps the bytes of each path, UTF-8 or not. */
export async function readStatus(
  output: Git['output'],
  worktree: string,
  encoding: 'utf8' | 'latin1' = 'utf8',
): Promise<GitStatus & { readonly entries: readonly string[] }> {
  const args = [...SETTINGS.flatMap((setting) => ['-c', setting]), 'status', ...OPTIONS];
  const listing = (await output(worktree, args, { encoding })).split('\0');
  const header = (name: string, absent: string): string | null => {
    const value = listing.find((entry) => entry.startsWith(`# branch.${name} `))?.split(' ')[2];
    return value === undefined || value === absent ? null : Buffer.from(value, encoding).toString();
  };
  const entries = listing.filter((entry) => /^[1u?] /.test(entry));
  return {
    head: header('oid', '(initial)'),
    branch: header('head', '(detached)'),
    changes: entries.map(parseChange),
    entries,
  };
}

function parseChange(entry: string): FileChange {
  const [, inFile, unmerged, path] = CHANGE.exec(entry) ?? [];
  if (path === undefined) throw new Error(`git status listed ${JSON.stringify(entry.slice(0, 80))}`);
  if (inFile === undefined) return { path, kind: unmerged ? 'unmerged' : 'untracked' };
  return { path, kind: inFile === '.' ? 'staged' : 'unstaged' };
}

export interface WorktreeState extends GitStatus {
  readonly operation: string | undefined;
}

const OPERATIONS = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  BISECT_LOG: 'bisect',
};

/** HEAD, the branch and every change, from one Git command. */
export async function readWorktree(
  { git, disk }: { readonly git: Git; readonly disk: Disk },
  repository: Repository,
): Promise<WorktreeState> {
  const { head, branch, changes } = await readStatus(git.output, repository.topLevel);
  return { head, branch, changes, operation: operationUnderWay(disk, repository) };
}

/** Undefined for a clean worktree: nothing staged, modified or untracked, and no Git operation under way. */
export function whyUnclean({ changes, operation }: WorktreeState): string | undefined {
  if (operation !== undefined) return `a ${operation} is under way`;
  if (changes.length === 0) return undefined;
  return `it has uncommitted changes (${listPaths(changes.map(({ path }) => path))})`;
}

/** The first few, for a message. */
export function listPaths(paths: readonly string[], shown = 5): string {
  const rest = paths.length > shown ? ` and ${paths.length - shown} more` : '';
  return `${paths.slice(0, shown).join(', ')}${rest}`;
}

/** The Git operation that was left half-way in a worktree, if any. */
export function operationUnderWay(disk: Disk, { gitDirectory }: Repository): string | undefined {
  return Object.entries(OPERATIONS).find(([marker]) => disk.stat(join(gitDirectory, marker)))?.[1];
}

/** Lock files that would make Git refuse to work in a worktree. */
export function gitLockFiles(disk: Disk, repository: Repository, branch: string | null): string[] {
  const own = ['index.lock', 'HEAD.lock'].map((name) => join(repository.gitDirectory, name));
  const shared = branch === null ? [] : [join(repository.commonDirectory, 'refs/heads', `${branch}.lock`)];
  return [...own, ...shared].filter((path) => disk.stat(path));
}
