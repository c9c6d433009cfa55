import { createHash } from 'node:crypto';
import { isBuiltin } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { type BuildOptions, build } from 'esbuild';
import { fs, path } from 'zx';
import { chunkPath, STAMP_LENGTH } from './chunk-format.ts';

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

export async function writeChunk({ name, code }: Chunk): Promise<void> {
  const stamp = createHash('sha256').update(code).digest('hex').slice(0, STAMP_LENGTH);
  const source = `(function (module, exports, require, moduleUrl) {${code}\n})\n// ${stamp}`;
  // Compile every function now. V8 accepts the result only under its usual flags, so those come back first.
  setFlagsFromString('--no-lazy');
  const script = new Script(source);
  setFlagsFromString('--lazy');
  const file = chunkPath('dist', name);
  await writeInPlace(`${file}.cache`, Buffer.concat([Buffer.from(stamp), script.createCachedData()]));
  await writeInPlace(file, source);
}

/** By a rename, because a running fleet may start an executable at any moment. */
export async function writeInPlace(file: string, data: string | Buffer, mode = 0o644): Promise<void> {
  await fs.writeFile(`${file}.${process.pid}`, data, { mode });
  await fs.rename(`${file}.${process.pid}`, file);
}
