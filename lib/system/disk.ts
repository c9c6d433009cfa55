import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { hasCode, unless } from './errors.ts';

export interface FileInfo {
  readonly kind: 'file' | 'directory' | 'link' | 'other';
  readonly size: number;
  readonly modifiedMs: number;
  readonly modifiedNs: bigint;
  readonly inode: bigint;
  readonly device: bigint;
  readonly mode: number;
  readonly links: number;
  readonly owner: number;
}

interface WriteOptions {
  /** Sync the file and its directory before returning. */
  readonly durable?: boolean;
  /** 0600 unless given. `replace` and `create` set it whatever the umask. */
  readonly mode?: number;
}

/** Absence is an answer. Every other failure throws, so that it cannot pass for absence. */
export interface Disk {
  read(path: string): Buffer | undefined;
  readRange(path: string, start: number, end: number): Buffer | undefined;
  list(directory: string): string[];
  /** Describes a link itself, not its target. */
  stat(path: string): FileInfo | undefined;
  realPath(path: string): string | undefined;
  readLink(path: string): string | undefined;
  /** Readers see the old content or the new, never a part. */
  replace(path: string, data: string | Uint8Array, options?: WriteOptions): void;
  /** As `replace`, but only if nothing is there. Of many racing creators one gets true. */
  create(path: string, data: string | Uint8Array, options?: WriteOptions): boolean;
  /** Creates the file if need be. It uses no temporary file. */
  append(path: string, data: string | Uint8Array, options?: WriteOptions): void;
  touch(path: string): void;
  /** False if something is already there. */
  symlink(target: string, path: string): boolean;
  /** Gives a file a second name. False if something is already there. */
  link(from: string, to: string): boolean;
  /** False if the source is absent. */
  rename(from: string, to: string): boolean;
  /** As `rename`, but to another file system it copies, without sockets and pipes, and then removes. */
  move(from: string, to: string): void;
  /** A file with its mode, sharing its blocks where the file system can. Nothing may be at `to`. */
  copy(from: string, to: string): void;
  setMode(path: string, mode: number): void;
  /** With its parents, mode 0700. False if it was already there. */
  makeDirectory(path: string): boolean;
  /** A file, a link or a whole tree. */
  remove(path: string): void;
  /** False if the directory holds anything, or is absent. */
  removeIfEmpty(directory: string): boolean;
  /** Calls back with the name of each entry that changes, until the returned function is called. */
  watch(directory: string, onChange: (name: string) => void): () => void;
  /** Takes a `mkdir` lock that ages out. Undefined while it is held; otherwise its release. */
  tryDirectoryLock(path: string, staleMs: number): Promise<(() => void) | undefined>;
}

const ABSENT = ['ENOENT', 'ENOTDIR'];

export function createDisk(): Disk {
  return {
    read: (path) => unless(ABSENT, () => fs.readFileSync(path)),
    readRange: (path, start, end) => unless(ABSENT, () => readRange(path, start, end)),
    list,
    stat,
    realPath: (path) => unless(ABSENT, () => fs.realpathSync.native(path)),
    readLink: (path) => unless([...ABSENT, 'EINVAL'], () => fs.readlinkSync(path)),
    replace: (path, data, options = {}) => publish(path, data, options, fs.renameSync),
    create: (path, data, options = {}) => succeeds('EEXIST', () => publish(path, data, options, fs.linkSync)),
    append: (path, data, { durable = false, mode = 0o600 } = {}) =>
      fs.appendFileSync(path, data, { mode, flush: durable }),
    touch,
    symlink: (target, path) => succeeds('EEXIST', () => fs.symlinkSync(target, path)),
    link: (from, to) => succeeds('EEXIST', () => fs.linkSync(from, to)),
    rename,
    move,
    copy: (from, to) => fs.copyFileSync(from, to, fs.constants.COPYFILE_EXCL | fs.constants.COPYFILE_FICLONE),
    setMode: fs.chmodSync,
    makeDirectory,
    remove,
    removeIfEmpty: (directory) => succeeds([...ABSENT, 'ENOTEMPTY'], () => fs.rmdirSync(directory)),
    watch,
    tryDirectoryLock,
  };
}

/** A small file of ours or FirstMate's, trimmed. Empty if it is absent. */
export function readLine(disk: Disk, path: string): string {
  return disk.read(path)?.toString().trim() ?? '';
}

/** The end of a file, as text. Empty if it is absent. */
export function readTail(disk: Disk, path: string, bytes: number): string {
  const size = disk.stat(path)?.size ?? 0;
  return disk.readRange(path, Math.max(0, size - bytes), size)?.toString() ?? '';
}

/** Appends durably, on a line of its own even if the last writer was cut short. Returns the bytes added. */
export function appendLines(disk: Disk, path: string, lines: string): number {
  const size = disk.stat(path)?.size ?? 0;
  const unfinished = size > 0 && disk.readRange(path, size - 1, size)?.toString() !== '\n';
  const text = `${unfinished ? '\n' : ''}${lines}`;
  disk.append(path, text, { durable: true });
  return Buffer.byteLength(text);
}

function readRange(path: string, start: number, end: number): Buffer {
  const buffer = Buffer.allocUnsafe(Math.max(0, end - start));
  return withFile(path, 'r', (file) =>
    buffer.subarray(0, fs.readSync(file, buffer, 0, buffer.length, start)),
  );
}

function list(directory: string): string[] {
  // A poll lists an inbox for every task, and an exception for each absent one costs ten times this question.
  const isThere = fs.lstatSync(directory, { throwIfNoEntry: false }) !== undefined;
  return (isThere && unless(['ENOENT'], () => fs.readdirSync(directory))) || [];
}

function stat(path: string): FileInfo | undefined {
  const found = unless(ABSENT, () => fs.lstatSync(path, { bigint: true, throwIfNoEntry: false }));
  return (
    found && {
      kind: kindOf(found),
      size: Number(found.size),
      modifiedMs: Number(found.mtimeMs),
      modifiedNs: found.mtimeNs,
      inode: found.ino,
      device: found.dev,
      mode: Number(found.mode) & 0o7777,
      links: Number(found.nlink),
      owner: Number(found.uid),
    }
  );
}

function kindOf(found: fs.BigIntStats): FileInfo['kind'] {
  if (found.isFile()) return 'file';
  if (found.isDirectory()) return 'directory';
  return found.isSymbolicLink() ? 'link' : 'other';
}

function publish(
  path: string,
  data: string | Uint8Array,
  { durable = false, mode = 0o600 }: WriteOptions,
  putInPlace: (temporary: string, path: string) => void,
): void {
  const temporary = join(dirname(path), `.${basename(path)}.${process.pid}.tmp`);
  // A crashed process with our pid may have left this name as a second link to a published file.
  remove(temporary);
  try {
    fs.writeFileSync(temporary, data, { mode, flag: 'wx', flush: durable });
    if (mode !== 0o600) fs.chmodSync(temporary, mode);
    putInPlace(temporary, path);
  } finally {
    remove(temporary);
  }
  if (durable) withFile(dirname(path), 'r', fs.fsyncSync);
}

function remove(path: string): void {
  const kind = stat(path)?.kind;
  // In Node 23 to 24.12, rmSync follows a link, and takes one that dangles for absent.
  if (kind === 'directory') fs.rmSync(path, { recursive: true, force: true, maxRetries: 2, retryDelay: 5 });
  else if (kind !== undefined) unless(ABSENT, () => fs.unlinkSync(path));
}

function rename(from: string, to: string, tries = 3): boolean {
  try {
    fs.renameSync(from, to);
    return true;
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
    if (stat(from) === undefined) return false;
    // Either the target's directory is missing, or the source has only just appeared.
    if (tries > 1) return rename(from, to, tries - 1);
    throw error;
  }
}

function move(from: string, to: string): void {
  if (succeeds('EXDEV', () => rename(from, to))) return;
  const filter = (path: string): boolean => stat(path)?.kind !== 'other';
  // Nothing is at `to` until all of it is.
  const partial = join(dirname(to), `.${basename(to)}.partial`);
  remove(partial);
  fs.cpSync(from, partial, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter });
  rename(partial, to);
  remove(from);
}

function makeDirectory(path: string): boolean {
  const make = (recursive: boolean): string | undefined => fs.mkdirSync(path, { recursive, mode: 0o700 });
  // A recursive mkdir reports a full or read-only disk as ENOENT. A plain one gives the real cause.
  return unless(['ENOENT'], () => make(true) !== undefined) ?? succeeds('EEXIST', () => make(false));
}

function touch(path: string): void {
  const now = new Date();
  withFile(path, 'a', (file) => fs.futimesSync(file, now, now));
}

function watch(directory: string, onChange: (name: string) => void): () => void {
  const watcher = fs.watch(directory, (_event, name) => onChange(name ?? ''));
  watcher.on('error', () => onChange(''));
  return () => watcher.close();
}

async function tryDirectoryLock(path: string, staleMs: number): Promise<(() => void) | undefined> {
  const { lockSync } = (await import('proper-lockfile')).default;
  const found = stat(path);
  const ageMs = Date.now() - (found?.modifiedMs ?? 0);
  // After the clock was set back, an abandoned lock would not age out until it had caught up.
  if (ageMs < -staleMs) unless(ABSENT, () => fs.utimesSync(path, new Date(), new Date()));
  // An agent's hook locks with a file, which the library cannot remove.
  if (found?.kind === 'file' && ageMs > staleMs)
    unless([...ABSENT, 'EISDIR', 'EPERM'], () => fs.unlinkSync(path));
  const options = { lockfilePath: path, realpath: false, stale: staleMs, onCompromised: (): void => {} };
  const release = unless(['ELOCKED', 'ENOTDIR'], () => lockSync(path, options));
  return release && (() => unless(['ERELEASED'], release));
}

function withFile<T>(path: string, flags: string, use: (file: number) => T): T {
  const file = fs.openSync(path, flags, 0o600);
  try {
    return use(file);
  } finally {
    fs.closeSync(file);
  }
}

function succeeds(failure: string | string[], call: () => void): boolean {
  const done = unless([failure].flat(), () => {
    call();
    return true;
  });
  return done ?? false;
}
