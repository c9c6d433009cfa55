import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { unless } from './errors.ts';
import type { Git } from './git.ts';
import { readStatus } from './git-status.ts';
import { sha256 } from './text.ts';

export interface Fingerprint {
  /** Null when HEAD is detached. */
  readonly branch: string | null;
  /** Null before the first commit. */
  readonly head: string | null;
  readonly tree: string | null;
  readonly staged: number;
  readonly modified: number;
  readonly untracked: number;
  /** Covers the files alone: staging, timestamps and restamped commits leave it as it is. */
  readonly content: string;
  /** Also covers the branch, HEAD, the index and the stash. */
  readonly digest: string;
}

// One for all files, since allocating it costs as much as hashing a small one.
const chunk = Buffer.allocUnsafeSlow(64 * 1024);

/** Git says which files differ from HEAD, so only those are read. */
export async function fingerprint(git: Git['output'], worktree: string): Promise<Fingerprint> {
  const [{ branch, head, changes, entries }, stash, lastTree] = await Promise.all([
    readStatus(git, worktree, 'latin1'),
    git(worktree, ['rev-list', '--walk-reflogs', '--ignore-missing', 'refs/stash', '--']),
    git(worktree, ['rev-list', '-1', '--format=%T', '--ignore-missing', 'HEAD', '--']),
  ]);
  const count = (pattern: RegExp): number => entries.filter((entry) => pattern.test(entry)).length;

  const tree = lastTree.split('\n')[1] ?? null;
  const files = createHash('sha256').update(`${tree}`);
  for (const name of new Set(changes.map(({ path }) => path).sort())) {
    const path = Buffer.concat([Buffer.from(`${worktree}/`), Buffer.from(name, 'latin1')]);
    files.update(`\0${name}\0${await digestOf(git, path)}`);
  }
  const content = files.digest('hex');
  return {
    branch,
    head,
    tree,
    staged: count(/^1 [^.]/),
    modified: count(/^(1 .[^.]|u)/),
    untracked: count(/^\?/),
    content,
    digest: sha256([branch, head, stash, content, ...entries].join('\0')),
  };
}

async function digestOf(git: Git['output'], path: Buffer): Promise<string> {
  const found = unless(['ENOENT', 'ENOTDIR'], () => fs.lstatSync(path));
  if (found === undefined) return 'absent';
  if (found.isSymbolicLink()) return `link ${fs.readlinkSync(path, 'hex')}`;
  if (found.isFile()) {
    const unreadable = `${found.size} ${found.ctimeMs}`;
    return `${found.mode & 0o100} ${unless(['EACCES'], () => hashFile(path)) ?? unreadable}`;
  }
  const isRepository = found.isDirectory() && fs.existsSync(`${path}/.git`);
  return isRepository ? (await fingerprint(git, path.toString())).content : 'not a file';
}

function hashFile(path: Buffer): string {
  const hash = createHash('sha256');
  const file = fs.openSync(path, 'r');
  try {
    for (let size = fs.readSync(file, chunk); size > 0; size = fs.readSync(file, chunk)) {
      hash.update(chunk.subarray(0, size));
    }
  } finally {
    fs.closeSync(file);
  }
  return hash.digest('hex');
}
