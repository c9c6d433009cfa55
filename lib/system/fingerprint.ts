import { createCipheriv, createHash } from 'node:crypto';
import fs from 'node:fs';
import { Refusal, unless } from './errors.ts';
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
  readonly largeFiles?: LargeFiles;
}

/**
 * How files of over a mebibyte are digested. GMAC is a 128-bit checksum, ten times as fast as the SHA-256 of
 * 0.1.0's records. `unread` is for a fingerprint whose digests are not used.
 */
export type LargeFiles = 'gmac' | 'sha256' | 'unread';

const LARGE_BYTES = 1024 * 1024;

// One for all files, since allocating it costs as much as hashing a small one.
const chunk = Buffer.allocUnsafeSlow(256 * 1024);

/** Git says which files differ from HEAD, so only those are read. */
export async function fingerprint(
  git: Git['output'],
  worktree: string,
  largeFiles: LargeFiles,
): Promise<Fingerprint> {
  const [{ branch, head, changes, entries }, objects] = await Promise.all([
    readStatus(git, worktree, 'latin1'),
    git(worktree, ['cat-file', '--batch-check=%(objectname)'], { input: 'HEAD^{tree}\nrefs/stash\n' }),
  ]);
  const [tree = null, lastStash] = objects
    .split('\n')
    .map((line) => (line.endsWith(' missing') ? null : line));
  // Worktrees share the stash, so another may have emptied it meanwhile.
  const stash = lastStash
    ? await git(worktree, ['rev-list', '--walk-reflogs', '--ignore-missing', 'refs/stash', '--'])
    : '';
  const count = (pattern: RegExp): number => entries.filter((entry) => pattern.test(entry)).length;

  const files = createHash('sha256').update(`${tree}`);
  for (const name of new Set(changes.map(({ path }) => path).sort())) {
    const path = Buffer.concat([Buffer.from(`${worktree}/`), Buffer.from(name, 'latin1')]);
    files.update(`\0${name}\0${await digestOf(git, path, largeFiles)}`);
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
    largeFiles,
  };
}

async function digestOf(git: Git['output'], path: Buffer, largeFiles: LargeFiles): Promise<string> {
  const found = unless(['ENOENT', 'ENOTDIR', 'EACCES'], () => fs.lstatSync(path));
  if (!found?.isDirectory() || !fs.existsSync(`${path}/.git`)) return digestOfEntry(path, found, largeFiles);
  try {
    return (await fingerprint(git, path.toString(), largeFiles)).content;
  } catch (error) {
    // Git will not open a clone that is another user's, as one made in a container is.
    if (!(error instanceof Refusal) || found.uid === process.geteuid?.()) throw error;
    return digestOfTree(path, largeFiles);
  }
}

function digestOfTree(directory: Buffer, largeFiles: LargeFiles): string {
  const hash = createHash('sha256');
  const names = unless(['ENOENT', 'EACCES'], () => fs.readdirSync(directory, 'latin1')) ?? [];
  for (const name of names.filter((each) => each !== '.git').sort()) {
    const path = Buffer.concat([directory, Buffer.from(`/${name}`, 'latin1')]);
    const found = unless(['ENOENT', 'EACCES'], () => fs.lstatSync(path));
    const digest = found?.isDirectory()
      ? digestOfTree(path, largeFiles)
      : digestOfEntry(path, found, largeFiles);
    hash.update(`\0${name}\0${digest}`);
  }
  return hash.digest('hex');
}

function digestOfEntry(path: Buffer, found: fs.Stats | undefined, largeFiles: LargeFiles): string {
  if (found === undefined) return 'absent';
  if (found.isSymbolicLink()) return `link ${unless(['ENOENT'], () => fs.readlinkSync(path, 'hex'))}`;
  if (!found.isFile()) return 'not a file';
  const method = found.size > LARGE_BYTES || largeFiles === 'unread' ? largeFiles : 'sha256';
  const digest = unless(['EACCES', 'ENOENT'], () => digestOfFile(path, method));
  return `${found.mode & 0o100} ${digest ?? `${found.size} ${found.ctimeMs}`}`;
}

function digestOfFile(path: Buffer, method: LargeFiles): string {
  const file = fs.openSync(path, 'r');
  const readInto = (take: (bytes: Buffer) => void): void => {
    for (let size = fs.readSync(file, chunk); size > 0; size = fs.readSync(file, chunk))
      take(chunk.subarray(0, size));
  };
  try {
    if (method === 'unread') return method;
    if (method === 'sha256') {
      const hash = createHash('sha256');
      readInto((bytes) => hash.update(bytes));
      return hash.digest('hex');
    }
    // The key is no secret: this tells a changed file from an unchanged one, and authenticates nothing.
    const gmac = createCipheriv('aes-128-gcm', Buffer.alloc(16), Buffer.alloc(12));
    readInto((bytes) => gmac.setAAD(bytes));
    gmac.final();
    return gmac.getAuthTag().toString('hex');
  } finally {
    fs.closeSync(file);
  }
}
