// The whole of each executable in bin/: it runs the chunk that has the executable's own name.
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import { chunkPath, STAMP_LENGTH } from './chunk-format.ts';

const loaded = new Map<string, { exports: unknown }>();

function load(name: string): unknown {
  const found = process.getBuiltinModule(name) ?? loaded.get(name)?.exports;
  if (found !== undefined) return found;
  const filename = chunkPath(join(__dirname, '..', 'dist'), name);
  const source = readFileSync(filename, 'utf8');
  const cache = readFileSync(`${filename}.cache`);
  // Another version of Node turns the cache down, and compiles the source instead.
  const cachedData = source.endsWith(cache.toString('latin1', 0, STAMP_LENGTH))
    ? cache.subarray(STAMP_LENGTH)
    : undefined;
  const chunk = { exports: {} };
  loaded.set(name, chunk);
  new Script(source, { filename, cachedData }).runInThisContext()(
    chunk,
    chunk.exports,
    load,
    pathToFileURL(filename).href,
  );
  return chunk.exports;
}

load(basename(__filename));
