import { basename, dirname, join } from 'node:path';
import { waitFor } from '../../system/clock.ts';
import type { FileInfo } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import type { System } from '../../system/system.ts';
import { type Edit, listLeftovers, removeTree } from './edit.ts';

const LOCK_WAIT_MS = 5000;

/** `change` runs again if someone else wrote the file meanwhile. */
export async function changeGitFile(
  system: System,
  given: string,
  change: (draft: string) => Promise<unknown>,
): Promise<void> {
  const path = system.disk.realPath(given) ?? given;
  if (await waitFor(system.clock, LOCK_WAIT_MS, () => tryChange(system, path, change))) return;
  const remedy = `wait for the git that is using it, or remove ${path}.lock if none is, then run this again`;
  throw new Refusal('git-busy', `${path} stays locked, so the checkout is only partly changed; ${remedy}`);
}

async function tryChange(
  { disk, processes }: System,
  path: string,
  change: (draft: string) => Promise<unknown>,
): Promise<boolean> {
  const [draft, lock] = [join(dirname(path), `.${basename(path)}.${processes.self}.tmp`), `${path}.lock`];
  try {
    // Git replaces a file and never writes into it. A link also keeps the index's time, by which git judges it.
    disk.link(path, draft);
    const original = disk.stat(draft);
    await change(draft);
    if (isSameFile(original, disk.stat(draft))) return true;
    if (!disk.link(draft, lock)) return false;
    if (isSameFile(original, disk.stat(path))) return disk.rename(lock, path);
    disk.remove(lock);
    return false;
  } finally {
    disk.remove(draft);
  }
}

/** The lock of a run that was killed while it changed this file. It has to go before the draft that proves it. */
export function removeOwnLock(system: System, given: string): Edit[] {
  const { disk } = system;
  const path = disk.realPath(given) ?? given;
  const lock = disk.stat(`${path}.lock`);
  const isOurs = listLeftovers(system, path).some((draft) => isSameFile(lock, disk.stat(draft)));
  return isOurs ? removeTree(system, `${path}.lock`) : [];
}

function isSameFile(one: FileInfo | undefined, other: FileInfo | undefined): boolean {
  return one !== undefined && one.inode === other?.inode && one.modifiedNs === other.modifiedNs;
}
