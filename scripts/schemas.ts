import { Ajv } from 'ajv';
import standaloneCode from 'ajv/dist/standalone/index.js';
import type { Plugin } from 'esbuild';
import { fs, path } from 'zx';
import { AJV_OPTIONS, SchemaSource } from '../lib/custody/schema-source.ts';

/** Replaces each *.schema.ts module by its compiled validators, so that neither ajv nor TypeBox is bundled. */
export const precompileSchemas: Plugin = {
  name: 'precompile-schemas',
  setup(bundler): void {
    const compiled = new Map<string, Promise<string>>();
    bundler.onLoad({ filter: /\.schema\.ts$/ }, async ({ path: file }) => {
      if (!compiled.has(file)) compiled.set(file, compileModule(file));
      return { contents: await compiled.get(file), loader: 'js' };
    });
  },
};

export async function writeSchemaFiles(modules: string[], directory: string): Promise<void> {
  await fs.emptyDir(directory);
  for (const file of modules) {
    for (const [, { name, json }] of await schemasIn(file)) {
      const document = { $schema: 'http://json-schema.org/draft-07/schema#', title: name, ...json };
      await fs.writeJson(path.join(directory, `${name}.json`), document, { spaces: 2, flag: 'wx' });
    }
  }
}

async function compileModule(file: string): Promise<string> {
  const definitions = (await schemasIn(file)).map(([exported, { name, json }]) => {
    const ajv = new Ajv({ ...AJV_OPTIONS, code: { source: true } });
    const code = standaloneCode(ajv, ajv.compile(json));
    const validate = `/* @__PURE__ */ ((module) => { ${code}; return module.exports; })({})`;
    return `export const ${exported} = { name: ${JSON.stringify(name)}, validate: ${validate} };`;
  });
  return definitions.join('\n');
}

async function schemasIn(file: string): Promise<[string, SchemaSource<unknown>][]> {
  const exports: object = await import(path.resolve(file));
  return Object.entries(exports).filter(([, value]) => value instanceof SchemaSource);
}
