import { fs, glob, path } from 'zx';

/** The licence of each package that has files among these, and its notices for what it has built in, as zx has. */
export async function licenceNotices(inputs: readonly string[]): Promise<string> {
  const packages = new Set(
    inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
  );
  const notices = [...packages].sort().map(async (directory) => {
    const { name, version, license } = await fs.readJson(path.join(directory, 'package.json'));
    const read = async (pattern: string): Promise<string | undefined> => {
      const [file] = await glob(pattern, { cwd: directory, caseSensitiveMatch: false, absolute: true });
      return file && fs.readFile(file, 'utf8');
    };
    const texts = [(await read('licen[sc]e*')) ?? license, await read('build/3rd-party-licenses')];
    return [`${name} ${version}`, ...texts.filter(Boolean)].join('\n\n');
  });
  return `The files in this folder contain these packages.\n\n${(await Promise.all(notices)).join('\n\n----\n\n')}`;
}
