// The files of a worktree that is being removed. One is proven only if a commit gives back its very bytes: what
// `git status`, the index or a clean filter says of it is not asked.
import { createHash } from 'node:crypto';
import { basename, dirname, join, resolve } from 'node:path';
import { type Disk, readLine } from '../../system/disk.ts';
import { unless } from '../../system/errors.ts';
import { isWithin } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { type Checkout, inGitDirectory, LONG_MS, makeScratch, readHead } from './objects.ts';

/** Absolute paths. */
export interface Sorted {
  readonly proven: string[];
  /** Files, and whole directories, that are in no commit. */
  readonly rest: string[];
  /** Those that the commit has, innermost first. */
  readonly directories: string[];
  /** Where submodules are checked out. */
  readonly submodules: string[];
  /** Some file of the commit is among the rest. */
  hasChanges: boolean;
}

interface Entry {
  readonly mode: string;
  readonly id: string;
}

export const DENIED = ['EACCES', 'EPERM'];
const [TREE, GITLINK] = ['040000', '160000'];
const CHUNK_BYTES = 8 * 1024 * 1024;

/** `gitDirectory` is undefined if git has lost track of the worktree, and then nothing is proven. */
export async function sortFiles(context: Context, top: string, gitDirectory?: string): Promise<Sorted> {
  const { disk } = context;
  const sorted: Sorted = { proven: [], rest: [], directories: [], submodules: [], hasChanges: false };
  const sortCheckout = async (top: string, own: string | undefined): Promise<void> => {
    const entries = own === undefined ? new Map<string, Entry>() : await readCommit(context, own);
    const differing = new Map<string, string>();
    const visit = async (directory: string): Promise<void> => {
      for (const name of open(disk, join(top, directory))) {
        const inside = join(directory, name);
        if (inside === '.git' && own !== undefined) continue;
        const [path, entry] = [join(top, inside), entries.get(inside)];
        if (entry === undefined) sorted.rest.push(path);
        else if (entry.mode === TREE || entry.mode === GITLINK) await enter(inside, entry);
        else if (blobId(disk, path, entry.id) === entry.id) sorted.proven.push(path);
        else differing.set(inside, entry.id);
      }
      sorted.directories.push(join(top, directory));
    };
    const enter = async (inside: string, { mode }: Entry): Promise<void> => {
      const path = join(top, inside);
      const names = isOurDirectory(disk, path) ? open(disk, path) : undefined;
      if (names && !names.includes('.git')) return visit(inside);
      const module = names && mode === GITLINK ? readPointer(disk, path) : undefined;
      if (module && isWithin(join(gitDirectory ?? '', 'modules'), module) && disk.stat(module)) {
        sorted.submodules.push(path);
        await sortCheckout(path, module);
        sorted.proven.push(join(path, '.git'));
        return;
      }
      sorted.rest.push(path);
      sorted.hasChanges = true;
    };
    await visit('.');
    if (own === undefined || differing.size === 0) return;
    const converted = await findConverted(context, { top, gitDirectory: own }, differing);
    for (const inside of differing.keys())
      sorted[converted.has(inside) ? 'proven' : 'rest'].push(join(top, inside));
    sorted.hasChanges ||= converted.size < differing.size;
  };
  await sortCheckout(top, gitDirectory);
  return sorted;
}

async function readCommit(context: Context, gitDirectory: string): Promise<Map<string, Entry>> {
  const head = await readHead(context, gitDirectory);
  const listing =
    head && (await context.git.output(...inGitDirectory(gitDirectory, 'ls-tree', '-rtz', head)));
  const entries = new Map<string, Entry>();
  for (const [, mode = '', id = '', path = ''] of listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g))
    entries.set(path, { mode, id });
  return entries;
}

/** Those that a checkout writes just so, as with Git LFS or CRLF line ends. One that fails proves nothing. */
async function findConverted(
  { disk, git }: Context,
  { top, gitDirectory }: Checkout,
  files: ReadonlyMap<string, string>,
): Promise<Set<string>> {
  const { scratch, env } = makeScratch(disk, gitDirectory);
  const call = { env, timeoutMs: LONG_MS };
  const place = ['--git-dir', gitDirectory, '--work-tree', top];
  await git.run(top, [...place, 'read-tree', 'HEAD'], call);
  const input = [...files.keys()].join('\0');
  await git.run(top, [...place, 'checkout-index', `--prefix=${scratch}/files/`, '-z', '--stdin'], {
    ...call,
    input,
  });
  const same = [...files.keys()].filter((path) =>
    areSame(disk, join(top, path), join(scratch, 'files', path)),
  );
  disk.remove(scratch);
  return new Set(same);
}

export function areSame(disk: Disk, one: string, other: string): boolean {
  const id = blobId(disk, one);
  return id !== undefined && id === blobId(disk, other);
}

/** The id that git gives these bytes, by the hash that made `like`. Undefined for what cannot be read as a file. */
function blobId(disk: Disk, path: string, like = ''): string | undefined {
  const hash = createHash(like.length === 40 ? 'sha1' : 'sha256');
  return unless(DENIED, () => {
    const found = disk.stat(path);
    if (found?.kind !== 'file' && found?.kind !== 'link') return undefined;
    hash.update(`blob ${found.size}\0`);
    if (found.kind === 'link') return hash.update(disk.readLink(path) ?? '').digest('hex');
    for (let at = 0; at < found.size; at += CHUNK_BYTES)
      hash.update(disk.readRange(path, at, Math.min(at + CHUNK_BYTES, found.size)) ?? '');
    return hash.digest('hex');
  });
}

/** Where the `.git` file of a checkout leads, if it has one. `from` is where it was when that was written. */
export function readPointer(disk: Disk, top: string, from = top): string | undefined {
  const path = join(top, '.git');
  const text = unless(DENIED, () => (disk.stat(path)?.kind === 'file' ? readLine(disk, path) : ''));
  return text?.startsWith('gitdir: ') ? resolve(from, text.slice('gitdir: '.length)) : undefined;
}

/** The checkouts and bare repositories in a tree. It lets us into each directory, so that all can be moved. */
export function findRepositories(disk: Disk, path: string): string[] {
  if (!isOurDirectory(disk, path)) return [];
  const names = open(disk, path);
  if (['HEAD', 'objects', 'refs'].every((name) => names.includes(name))) return [path];
  const inner = names.flatMap((name) => (name === '.git' ? [] : findRepositories(disk, join(path, name))));
  return names.includes('.git') ? [path, ...inner] : inner;
}

/** Another user's that is closed to us is only ever moved with its parent. */
function isOurDirectory(disk: Disk, path: string): boolean {
  return disk.stat(path)?.kind === 'directory' && unless(DENIED, () => open(disk, path)) !== undefined;
}

/** Nothing can be moved out of a read-only directory, and it cannot be moved itself. */
function open(disk: Disk, directory: string): string[] {
  const mode = disk.stat(directory)?.mode ?? 0o700;
  if ((mode & 0o700) !== 0o700) disk.setMode(directory, mode | 0o700);
  return disk.list(directory);
}

/** Git cannot tell a build product from a note or a key, so only what is known to be a cache is ever let go. */
export function isCache(disk: Disk, path: string): boolean {
  const holds = (name: string): boolean => disk.stat(join(path, name)) !== undefined;
  const name = basename(path);
  if (!isOurDirectory(disk, path)) return false;
  if (name === 'node_modules' || name === '__pycache__') return true;
  return holds('CACHEDIR.TAG') || (/^\.?venv$/.test(name) && holds('pyvenv.cfg'));
}

/** It never writes over anything: what an interrupted run has put there is joined, or stays beside it. */
export function moveAside(disk: Disk, from: string, to: string): void {
  const there = disk.stat(to);
  if (there === undefined) {
    disk.makeDirectory(dirname(to));
    disk.move(from, to);
  } else if (there.kind === 'directory' && disk.stat(from)?.kind === 'directory') {
    for (const name of disk.list(from)) moveAside(disk, join(from, name), join(to, name));
    if (!disk.removeIfEmpty(from)) moveAside(disk, from, `${to}~`);
  } else if (areSame(disk, from, to)) disk.remove(from);
  else moveAside(disk, from, `${to}~`);
}
