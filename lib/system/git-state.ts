import { join } from 'node:path';
import type { Disk } from './disk.ts';
import type { Git, Repository } from './git.ts';

export interface WorktreeState {
  /** Null on a branch that has no commit yet. */
  readonly head: string | null;
  /** Null when HEAD is detached. */
  readonly branch: string | null;
  readonly changes: readonly Change[];
  readonly operation: string | undefined;
}

export interface Change {
  readonly path: string;
  /** `unstaged` if the file differs from the index, whether or not something is staged as well. */
  readonly kind: 'staged' | 'unstaged' | 'unmerged' | 'untracked';
}

const OPERATIONS = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  BISECT_LOG: 'bisect',
};

// Each option overrides a setting that could hide a change.
const STATUS = ['--untracked-files=all', '--ignore-submodules=none', '--no-renames', '--no-ahead-behind'];
const CHANGE = /^(?:1 .(.)(?: \S+){6}|(u)(?: \S+){9}|\?) (.+)$/s;

/** HEAD, the branch and every change, from one Git command. */
export async function readWorktree(
  { git, disk }: { readonly git: Git; readonly disk: Disk },
  repository: Repository,
): Promise<WorktreeState> {
  const listing = await git.output(repository.topLevel, ['status', '--porcelain=v2', '-z', '-b', ...STATUS]);
  const entries = listing.split('\0');
  const header = (name: string, absent: string): string | null => {
    const value = entries.find((entry) => entry.startsWith(`# branch.${name} `))?.split(' ')[2];
    return value === undefined || value === absent ? null : value;
  };
  return {
    head: header('oid', '(initial)'),
    branch: header('head', '(detached)'),
    changes: entries.flatMap(parseChange),
    operation: operationUnderWay(disk, repository),
  };
}

function parseChange(entry: string): Change[] {
  const [, inFile, unmerged, path] = CHANGE.exec(entry) ?? [];
  if (path === undefined) return [];
  if (inFile === undefined) return [{ path, kind: unmerged ? 'unmerged' : 'untracked' }];
  return [{ path, kind: inFile === '.' ? 'staged' : 'unstaged' }];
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
