// Builds dist/, the executables in bin/ that load it, and schemas/.
//
// Start-up is most of what a command costs, so each program, library and validator is a chunk of its own,
// read only when it is used, with V8's compiled code stored beside it. All are in one file, so versions never mix.
import { fs, glob, path } from 'zx';
import { bundle, packChunks, writeInPlace } from './chunks.ts';
import { reasonsPage, withSettings } from './manual-tables.ts';
import { licenceNotices } from './notices.ts';
import { deferSchemas, findSchemas, validatorCode, writeSchemaFiles } from './schemas.ts';

// The programs take a library's `module.exports` for its default export, as Node does.
const HOIST_DEFAULT =
  'if (module.exports.default) module.exports = Object.assign(module.exports.default, module.exports);';

process.chdir(path.join(import.meta.dirname, '..'));
await fs.ensureDir('dist');

const schemas = await findSchemas(await glob('lib/**/*.schema.ts'));
const programs = await bundle([...(await glob('bin/*.ts')), 'lib/index.ts'], {
  packages: 'external',
  plugins: [deferSchemas(schemas)],
});
const libraries = await bundle(programs.packages, {
  footer: { js: HOIST_DEFAULT },
  alias: { 'string-width': './scripts/ascii-width.ts' },
});
const validators = await Promise.all(schemas.map(validatorCode));
await writeInPlace('dist/chunks.pack', packChunks([...programs.chunks, ...libraries.chunks, ...validators]));

const [loader] = (await bundle(['scripts/loader.ts'])).chunks;
for (const { name } of programs.chunks.filter(({ name }) => name !== 'index'))
  await writeInPlace(`bin/${name}`, `#!/usr/bin/env node\n${loader?.code}`, 0o755);

// The public library is a chunk too, behind an ES module that names its exports.
const exported = Object.keys(await import('../lib/index.ts')).join(', ');
await writeInPlace('dist/index.cjs', loader?.code ?? '');
await writeInPlace(
  'dist/index.js',
  `import chunk from './index.cjs';\nexport const { ${exported} } = chunk.default;\n`,
);
await fs.copy('lib/api.d.ts', 'dist/index.d.ts');

// Agents load this one themselves, as an ordinary module. It calls nothing that needs a package.
const [extension] = (await bundle(['lib/agents/extension/index.ts'], { format: 'esm', packages: 'external' }))
  .chunks;
await writeInPlace('dist/agent-extension.mjs', extension?.code ?? '');

// The validators are code that ajv wrote, whether or not they call any of its own.
const inputs = ['node_modules/ajv', ...[libraries, ...validators].flatMap((each) => each.inputs)];
await writeInPlace('dist/LICENSES.txt', await licenceNotices(inputs));
await writeSchemaFiles(schemas, 'schemas');
await writeInPlace('docs/reasons.md', reasonsPage());
await writeInPlace('docs/reference.md', withSettings(await fs.readFile('docs/reference.md', 'utf8')));
