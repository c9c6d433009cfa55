/** A `Disk` in memory. Links are followed nowhere, which is all that locks and launch tokens need. */
export class MemoryDisk {
  /** While set, whatever needs space fails with this code. */
  failure = undefined;
  #entries = new Map([['', { kind: 'directory', names: new Set(), inode: 1, modifiedMs: 0 }]]);
  // Shared, since a log is remembered by its path and inode, and two worlds can draw the same path.
  static #inodes = 1;
  #time;

  constructor(time) {
    this.#time = time;
  }

  read(path) {
    return this.#entries.get(path)?.bytes;
  }

  readRange(path, start, end) {
    return this.read(path)?.subarray(start, end);
  }

  list(directory) {
    return [...(this.#entries.get(directory)?.names ?? [])];
  }

  stat(path) {
    const entry = this.#entries.get(path);
    if (entry === undefined) return undefined;
    const { kind, bytes, modifiedMs, inode, mode = 0o600 } = entry;
    const exact = { modifiedNs: BigInt(modifiedMs) * 1_000_000n, inode: BigInt(inode), device: 1n };
    return { kind, size: bytes?.length ?? 0, modifiedMs, mode, links: 1, owner: 1, ...exact };
  }

  realPath(path) {
    return this.#entries.has(path) ? path : undefined;
  }

  readLink(path) {
    return this.#entries.get(path)?.target;
  }

  replace(path, data, { mode } = {}) {
    this.#needSpace(path);
    this.#put(path, { kind: 'file', bytes: Buffer.from(data), mode });
  }

  create(path, data) {
    if (this.#entries.has(path)) return false;
    this.replace(path, data);
    return true;
  }

  append(path, data) {
    const entry = this.#entries.get(path);
    if (entry === undefined) return this.replace(path, data);
    this.#needSpace(path);
    entry.bytes = Buffer.concat([entry.bytes, Buffer.from(data)]);
    entry.modifiedMs = this.#time.now();
  }

  touch(path) {
    this.append(path, '');
  }

  symlink(target, path) {
    if (this.#entries.has(path)) return false;
    this.#needSpace(path);
    this.#put(path, { kind: 'link', target });
    return true;
  }

  rename(from, to) {
    const entry = this.#entries.get(from);
    if (entry === undefined) return false;
    this.#put(to, { ...entry });
    this.remove(from);
    return true;
  }

  makeDirectory(path) {
    if (this.#entries.has(path)) return false;
    this.makeDirectory(parentOf(path));
    this.#needSpace(path);
    this.#put(path, { kind: 'directory', names: new Set() });
    return true;
  }

  remove(path) {
    const entry = this.#entries.get(path);
    if (entry === undefined) return;
    for (const name of entry.names ?? []) this.remove(`${path}/${name}`);
    this.#entries.delete(path);
    this.#entries.get(parentOf(path)).names.delete(nameOf(path));
  }

  /** As another user would write, whom a full disk does not stop. */
  force(write) {
    const { failure } = this;
    this.failure = undefined;
    write();
    this.failure = failure;
  }

  text(path) {
    return this.read(path)?.toString() ?? '';
  }

  json(path) {
    const bytes = this.read(path);
    return bytes && JSON.parse(bytes.toString());
  }

  #put(path, entry) {
    const parent = this.#entries.get(parentOf(path));
    if (parent?.names === undefined) throw systemError('ENOENT', path);
    parent.names.add(nameOf(path));
    entry.inode ??= ++MemoryDisk.#inodes;
    entry.modifiedMs ??= this.#time.now();
    this.#entries.set(path, entry);
  }

  #needSpace(path) {
    if (this.failure) throw systemError(this.failure, path);
  }
}

export function systemError(code, subject) {
  return Object.assign(new Error(`${code}: ${subject}`), { code });
}

function parentOf(path) {
  return path.slice(0, path.lastIndexOf('/'));
}

function nameOf(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}
