import { basename, resolve } from 'node:path';
import type { Environment } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import type { HarnessRow } from './harness.schema.ts';

/** The absolute path of the agent's program. A link stays a link, since an update replaces what it points to. */
export async function findExecutable(
  { cwd, disk, programs }: Context,
  { executable, elsewhere = [] }: HarnessRow,
  env: Environment,
): Promise<string | undefined> {
  for (const place of [executable, ...elsewhere]) {
    const found = await programs.find(
      place.replace(/^~(?=\/)/, () => env.HOME ?? ''),
      env.PATH ?? '',
    );
    if (found === undefined) continue;
    // Another name, such as `agent`, could be anybody's program.
    const names = [basename(found), ...(disk.realPath(found)?.split('/') ?? [])];
    if (names.includes(basename(executable))) return resolve(cwd, found);
  }
  return undefined;
}
