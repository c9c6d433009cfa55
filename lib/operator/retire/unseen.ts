// What a worktree holds that a clean `git status` says nothing of. Paths are relative to its top.

import { join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import type { Context } from '../../task/home.ts';

export interface Submodules {
  /** At any depth. */
  readonly checkedOut: string[];
  /** Git takes the directory of any other for empty, whatever is in it. */
  readonly absent: string[];
}

export async function listSubmodules(context: Context, worktree: string): Promise<Submodules> {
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
export function listModules(disk: Disk, directory: string): string[] {
  return disk.list(directory).flatMap((name) => {
    const path = join(directory, name);
    if (disk.stat(path)?.kind !== 'directory') return [];
    const isRepository = disk.stat(join(path, 'HEAD')) !== undefined;
    return isRepository ? [path, ...listModules(disk, join(path, 'modules'))] : listModules(disk, path);
  });
}

/** A directory that is ignored as a whole is one entry. */
export function listIgnored({ git }: Context, worktree: string, submodules: Submodules): Promise<string[]> {
  const ignored = ['ls-files', '--others', '--ignored', '--exclude-standard', '--directory', '-z'];
  return collect(worktree, submodules, async (directory) =>
    (await git.output(directory, ignored)).split('\0').filter(Boolean),
  );
}

/** Files marked assume-unchanged or skip-worktree that differ from the index. */
export function listHiddenChanges(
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
