import { fs, glob, path } from 'zx';

/** The licence of each package that has files among these. */
export async function licenceNotices(inputs: readonly string[]): Promise<string> {
  const packages = new Set(
    inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
  );
  const notices = [...packages].sort().map(async (directory) => {
    const { name, version, license } = await fs.readJson(path.join(directory, 'package.json'));
    const [file] = await glob('licen[sc]e*', { cwd: directory, caseSensitiveMatch: false, absolute: true });
    return `${name} ${version}\n\n${file ? await fs.readFile(file, 'utf8') : license}`;
  });
  return `The files in this folder contain these packages.\n\n${(await Promise.all(notices)).join('\n\n----\n\n')}`;
}
