import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { unless } from './errors.ts';
import type { RunOptions } from './programs.ts';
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

type GitOutput = (directory: string, args: string[], options?: Partial<RunOptions>) => Promise<string>;

const STATUS = [
  'status',
  '--porcelain=v2',
  '-z',
  '--branch',
  '--untracked-files=all',
  '--no-renames',
  '--ignore-submodules=none',
];
// The number of fields before the path, by the first letter of a status entry.
const FIELDS: Record<string, number> = { '1': 8, u: 10, '?': 1 };
// One for all files, since allocating it costs as much as hashing a small one.
const chunk = Buffer.allocUnsafeSlow(64 * 1024);

/** Git says which files differ from HEAD, so only those are read. */
export async function fingerprint(git: GitOutput, worktree: string): Promise<Fingerprint> {
  const [status, stash, lastTree] = await Promise.all([
    git(worktree, ['-c', 'core.fsmonitor=false', ...STATUS], { encoding: 'latin1' }),
    git(worktree, ['rev-list', '--walk-reflogs', '--ignore-missing', 'refs/stash', '--']),
    git(worktree, ['rev-list', '-1', '--format=%T', '--ignore-missing', 'HEAD', '--']),
  ]);
  const entries = status.split('\0');
  const header = (name: string): string | null => {
    const value = entries.find((entry) => entry.startsWith(`# branch.${name} `))?.split(' ')[2] ?? '';
    return /^\((detached|initial)\)$/.test(value) ? null : Buffer.from(value, 'latin1').toString();
  };
  const changes = entries.filter((entry) => /^[1u?] /.test(entry));
  const count = (pattern: RegExp): number => changes.filter((entry) => pattern.test(entry)).length;

  const tree = lastTree.split('\n')[1] ?? null;
  const files = createHash('sha256').update(`${tree}`);
  for (const name of new Set(changes.map(pathOf).sort())) {
    const path = Buffer.concat([Buffer.from(`${worktree}/`), Buffer.from(name, 'latin1')]);
    files.update(`\0${name}\0${await digestOf(git, path)}`);
  }
  const [branch, head, content] = [header('head'), header('oid'), files.digest('hex')];
  return {
    branch,
    head,
    tree,
    staged: count(/^1 [^.]/),
    modified: count(/^(1 .[^.]|u)/),
    untracked: count(/^\?/),
    content,
    digest: sha256([branch, head, stash, content, ...changes].join('\0')),
  };
}

function pathOf(entry: string): string {
  return entry.split(' ').slice(FIELDS[entry.charAt(0)]).join(' ');
}

async function digestOf(git: GitOutput, path: Buffer): Promise<string> {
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
