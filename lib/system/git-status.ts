// The one reading of `git status`, which no setting of the user's can make overlook a change.
import type { Git } from './git.ts';

export interface Status {
  /** Null on a branch that has no commit yet. */
  readonly head: string | null;
  /** Null when HEAD is detached. */
  readonly branch: string | null;
  readonly changes: readonly Change[];
}

export interface Change {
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
): Promise<Status & { readonly entries: readonly string[] }> {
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

function parseChange(entry: string): Change {
  const [, inFile, unmerged, path] = CHANGE.exec(entry) ?? [];
  if (path === undefined) throw new Error(`git status listed ${JSON.stringify(entry.slice(0, 80))}`);
  if (inFile === undefined) return { path, kind: unmerged ? 'unmerged' : 'untracked' };
  return { path, kind: inFile === '.' ? 'staged' : 'unstaged' };
}
