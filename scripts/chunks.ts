import { isBuiltin } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { type BuildOptions, build } from 'esbuild';
import { fs, path } from 'zx';

export interface Chunk {
  /** What `require` is called with to get it. */
  readonly name: string;
  readonly code: string;
}

export interface Bundle {
  readonly chunks: Chunk[];
  /** The packages that it requires and does not contain. */
  readonly packages: string[];
  readonly inputs: string[];
}

/** One CommonJS chunk for each entry, which is a TypeScript file or a package's name. */
export async function bundle(entries: readonly string[], options: BuildOptions = {}): Promise<Bundle> {
  const nameOf = (entry: string): string => (entry.endsWith('.ts') ? path.basename(entry, '.ts') : entry);
  const { outputFiles, metafile } = await build({
    entryPoints: entries.map((entry) => ({ in: entry, out: nameOf(entry) })),
    outdir: 'dist',
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    format: 'cjs',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl' },
    logLevel: 'warning',
    ...options,
    write: false,
    metafile: true,
  });
  const required = Object.values(metafile.outputs).flatMap(({ imports }) =>
    imports.map((entry) => entry.path),
  );
  return {
    chunks: outputFiles.map((file) => ({
      name: path.relative('dist', file.path).slice(0, -'.js'.length),
      code: file.text,
    })),
    packages: [...new Set(required)].filter((name) => !isBuiltin(name) && !name.startsWith('schema:')),
    inputs: Object.keys(metafile.inputs),
  };
}

/** Counted from the end of the index. */
export type Extent = [offset: number, length: number];
export type PackIndex = Record<string, { source: Extent; cache: Extent }>;

/** One file: the length of its index in four bytes, the index as JSON, then each chunk's source and cache. */
export function packChunks(chunks: readonly Chunk[]): Buffer {
  const parts: Buffer[] = [];
  let end = 0;
  const add = (bytes: Buffer): Extent => {
    parts.push(bytes);
    end += bytes.length;
    return [end - bytes.length, bytes.length];
  };
  const index: PackIndex = {};
  for (const { name, code } of chunks) {
    const source = `(function (module, exports, require, moduleUrl) {${code}\n})`;
    index[name] = { source: add(Buffer.from(source)), cache: add(compile(source)) };
  }
  const head = Buffer.from(`\0\0\0\0${JSON.stringify(index)}`);
  head.writeUInt32BE(head.length - 4);
  return Buffer.concat([head, ...parts]);
}

function compile(source: string): Buffer {
  // Compile every function now. V8 accepts the result only under its usual flags, so those come back first.
  setFlagsFromString('--no-lazy');
  const script = new Script(source);
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

/** By a rename, because a running fleet may start an executable at any moment. */
export async function writeInPlace(file: string, data: string | Buffer, mode = 0o644): Promise<void> {
  await fs.writeFile(`${file}.${process.pid}`, data, { mode });
  await fs.rename(`${file}.${process.pid}`, file);
}
