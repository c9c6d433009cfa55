import { Ajv } from 'ajv';
import standaloneCode from 'ajv/dist/standalone/index.js';
import { build, type Plugin } from 'esbuild';
import { fs, path } from 'zx';
import { AJV_OPTIONS, SchemaSource } from '../lib/custody/schema-source.ts';
import type { Chunk } from './chunks.ts';

export interface FoundSchema {
  readonly file: string;
  readonly exported: string;
  readonly name: string;
  readonly json: object;
}

export async function findSchemas(modules: readonly string[]): Promise<FoundSchema[]> {
  const found: FoundSchema[] = [];
  for (const file of modules.map((module) => path.resolve(module))) {
    for (const [exported, value] of Object.entries(await import(file))) {
      if (value instanceof SchemaSource) found.push({ file, exported, name: value.name, json: value.json });
    }
  }
  return found;
}

/** Replaces each *.schema.ts module by stubs that load a compiled validator when it is first used. */
export function deferSchemas(schemas: readonly FoundSchema[]): Plugin {
  const stub = ({ exported, name }: FoundSchema): string =>
    `export const ${exported} = { name: '${name}', get validate() { return require('schema:${name}'); } };`;
  return {
    name: 'defer-schemas',
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.schema\.ts$/ }, ({ path: module }) => ({
        contents: `${schemas
          .filter(({ file }) => file === module)
          .map(stub)
          .join('\n')}\nexport {};`,
        loader: 'js',
      })),
  };
}

export async function validatorCode({ name, json }: FoundSchema): Promise<Chunk & { inputs: string[] }> {
  const ajv = new Ajv({ ...AJV_OPTIONS, code: { source: true } });
  const stdin = { contents: standaloneCode(ajv, ajv.compile(json)), resolveDir: '.' };
  const { outputFiles, metafile } = await build({
    stdin,
    bundle: true,
    minify: true,
    format: 'cjs',
    write: false,
    metafile: true,
  });
  return { name: `schema:${name}`, code: outputFiles[0]?.text ?? '', inputs: Object.keys(metafile.inputs) };
}

export async function writeSchemaFiles(schemas: readonly FoundSchema[], directory: string): Promise<void> {
  await fs.emptyDir(directory);
  for (const { name, json } of schemas) {
    const document = { $schema: 'http://json-schema.org/draft-07/schema#', title: name, ...json };
    await fs.writeJson(path.join(directory, `${name}.json`), document, { spaces: 2, flag: 'wx' });
  }
}
