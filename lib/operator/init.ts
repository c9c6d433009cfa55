import { join, resolve } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { requirePlainPath } from '../task/home.ts';

/** Makes what a home lacks and changes nothing that it has. `created` is false if it lacked nothing. */
export function initHome(
  { cwd, disk, env }: System,
  given: string | undefined,
): { home: string; created: boolean } {
  const named = given ?? env.FM_HOME;
  if (!named) throw new Refusal('home-not-set', 'name a directory, as in: fm-custody init ~/crew', 'usage');
  const home = requirePlainPath(resolve(cwd, named));
  const places = ['state', 'data', 'config'].map((name) => join(home, name));
  for (const path of [home, ...places]) {
    const kind = disk.stat(disk.realPath(path) ?? path)?.kind ?? 'directory';
    if (kind !== 'directory')
      throw new Refusal('bad-path', `${path} is not a directory; nothing was made, name another`, 'usage');
  }
  return { home, created: places.map((path) => disk.makeDirectory(path)).includes(true) };
}
