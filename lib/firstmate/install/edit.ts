import { basename, dirname, join } from 'node:path';
import { findByPid } from '../../custody/identity.ts';
import type { System } from '../../system/system.ts';

/** One atomic step. Installing is a list of them, worked out from what is there, so it can always be run again. */
export interface Edit {
  readonly action: 'add' | 'change' | 'remove';
  readonly path: string;
  apply(): void | Promise<void>;
}

/** Texts are latin1, which keeps every byte. Undefined is a file that is absent. No edit if nothing would change. */
export function editFile(
  { disk }: System,
  path: string,
  rewrite: (text: string | undefined) => string | undefined,
  newMode = 0o644,
): Edit[] {
  const target = disk.realPath(path) ?? path;
  const before = disk.read(target)?.toString('latin1');
  const after = rewrite(before);
  if (after === before) return [];
  if (after === undefined) return [{ action: 'remove', path, apply: () => disk.remove(path) }];
  const mode = disk.stat(target)?.mode ?? newMode;
  const apply = (): void => {
    disk.makeDirectory(dirname(target));
    // Renamed into place: a bash that is running the script goes on reading the old one.
    disk.replace(target, Buffer.from(after, 'latin1'), { durable: true, mode });
  };
  return [{ action: before === undefined ? 'add' : 'change', path, apply }];
}

export function writeFile(system: System, path: string, content: string | Buffer, mode?: number): Edit[] {
  return editFile(system, path, () => Buffer.from(content).toString('latin1'), mode);
}

export function removeTree({ disk }: System, path: string): Edit[] {
  return disk.stat(path) ? [{ action: 'remove', path, apply: () => disk.remove(path) }] : [];
}

export function removeLeftovers(system: System, paths: readonly string[]): Edit[] {
  return paths.flatMap((path) => listLeftovers(system, path)).flatMap((path) => removeTree(system, path));
}

/** The temporary files of a run that was killed while it wrote this one, and git's locks on them. */
export function listLeftovers({ disk, processes }: System, given: string): string[] {
  const path = disk.realPath(given) ?? given;
  const hasEnded = (pid: number): boolean => pid === processes.self || !findByPid(processes, pid);
  return disk.list(dirname(path)).flatMap((name) => {
    const [, of, pid] = /^\.(.+)\.(\d+)\.tmp(?:\.lock)?$/.exec(name) ?? [];
    return of === basename(path) && hasEnded(Number(pid)) ? join(dirname(path), name) : [];
  });
}
