// Bundles each bin/<name>.ts into the executable bin/<name>, and writes schemas/.
import { build } from 'esbuild';
import { fs, glob, path } from 'zx';
import { precompileSchemas, writeSchemaFiles } from './schemas.ts';

process.chdir(path.join(import.meta.dirname, '..'));

const { outputFiles } = await build({
  entryPoints: await glob('bin/*.ts'),
  outdir: 'bin',
  write: false,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // CommonJS starts faster than an ES module; the libraries still expect import.meta.url.
  format: 'cjs',
  define: { 'import.meta.url': 'moduleUrl' },
  banner: {
    js: "#!/usr/bin/env node\nconst moduleUrl = require('node:url').pathToFileURL(__filename).href;",
  },
  plugins: [precompileSchemas],
  logLevel: 'warning',
});

for (const file of outputFiles) {
  // Renamed into place, because a running fleet may start the executable at any moment.
  await fs.writeFile(file.path, file.contents, { mode: 0o755 });
  await fs.rename(file.path, file.path.replace(/\.js$/, ''));
}
await writeSchemaFiles(await glob('lib/**/*.schema.ts'), 'schemas');
