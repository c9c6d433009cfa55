// The whole of each executable in bin/, and of dist/index.cjs: it runs the chunk that has the file's own name.
import { openSync, readSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import type { Extent, PackIndex } from './chunks.ts';

const dist = join(__dirname, '..', 'dist');
// Held open, so that a process goes on loading its own version after an upgrade has replaced or removed the file.
const pack = openSync(join(dist, 'chunks.pack'), 'r');
const indexLength = readAt(0, 4).readUInt32BE();
const index: PackIndex = JSON.parse(readAt(4, indexLength).toString());
const loaded = new Map<string, { exports: unknown }>();

function readAt(position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(pack, bytes, 0, length, position));
}

function load(name: string): unknown {
  const found = process.getBuiltinModule(name) ?? loaded.get(name)?.exports;
  if (found !== undefined) return found;
  const entry = index[name];
  if (entry === undefined) throw new Error(`this build of fm-custody has no ${name}`);
  const read = ([offset, length]: Extent): Buffer => readAt(4 + indexLength + offset, length);
  const filename = join(dist, `${name}.js`);
  // Another version of Node turns the cache down, and compiles the source instead.
  const script = new Script(read(entry.source).toString(), { filename, cachedData: read(entry.cache) });
  const chunk = { exports: {} };
  loaded.set(name, chunk);
  script.runInThisContext()(chunk, chunk.exports, load, pathToFileURL(filename).href);
  return chunk.exports;
}

export default load(basename(__filename, '.cjs'));
