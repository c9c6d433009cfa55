// Where Node and this package are. An upgrade can move either under a running process, so each use looks again.
import { dirname, isAbsolute, join } from 'node:path';
import type { Disk } from './disk.ts';
import { Refusal, unless } from './errors.ts';

/** The Node that runs us and the package that holds `executable`, or else those that the search path has. */
export function findOwnCommand(
  disk: Disk,
  searchPath: string,
  executable: string,
  name: string,
): [string, ...string[]] {
  const search = (wanted: string, lostFrom: string): string => {
    const found = findOnPath(disk, searchPath, wanted);
    if (found !== undefined) return found;
    const problem = `${wanted} is no longer in ${dirname(lostFrom)}, and is not on PATH`;
    const remedy = 'install it, then restart this from a shell that finds it';
    throw new Refusal('installation-missing', `${problem}; ${remedy}`, 'fault');
  };
  const node = disk.realPath(process.execPath) ?? search('node', process.execPath);
  const script = join(dirname(disk.realPath(executable) ?? executable), name);
  // What a package manager puts on PATH may be a shell script, so that one is left to find its own Node.
  return disk.realPath(script) ? [node, script] : [search(name, script)];
}

export function findOnPath(disk: Disk, searchPath: string, name: string): string | undefined {
  const isExecutable = (path: string): boolean => {
    const found = unless(['EACCES', 'ELOOP'], () => disk.stat(disk.realPath(path) ?? path));
    return found?.kind === 'file' && (found.mode & 0o111) !== 0;
  };
  const directories = searchPath.split(':').filter((directory) => isAbsolute(directory));
  return directories.map((directory) => join(directory, name)).find(isExecutable);
}
