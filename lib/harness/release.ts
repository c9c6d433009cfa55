// Which release of an agent is installed. It is read from disk, because starting an agent to ask takes seconds.
import { basename, dirname, join } from 'node:path';
import type { Disk } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import type { Harness } from './harness.ts';

const VERSION = /^\d+\.\d+\.\d+/;

/** A release that cannot be told, such as a wrapper's, is given the benefit of the doubt. So is a newer one. */
export function requireSupportedRelease(disk: Disk, harness: Harness, executable: string): void {
  const oldest = harness.releases?.oldest;
  const version = oldest && installedVersion(disk, harness, executable);
  if (!version || version.localeCompare(oldest, 'en', { numeric: true }) >= 0) return;
  throw new Refusal(
    'harness-unsupported',
    `${executable} is ${harness.name} ${version}, which is not supported; install ${oldest} or later`,
  );
}

function installedVersion(disk: Disk, harness: Harness, executable: string): string | undefined {
  const path = disk.realPath(executable) ?? executable;
  for (const directory of [dirname(path), dirname(dirname(path))]) {
    const { name, version } = readManifest(disk, directory);
    if (harness.releases?.packages.includes(`${name}`)) return VERSION.exec(`${version}`)?.[0];
  }
  // Native installers and package managers keep a release in <name>/<version> or <name>/versions/<version>.
  const parts = path.split('/').filter((part) => part !== 'versions');
  const owner = basename(harness.executable);
  const isOwner = (part = ''): boolean => part === owner || part === `${owner}-code`;
  return VERSION.exec(
    parts.find((part, index) => VERSION.test(part) && isOwner(parts[index - 1])) ?? '',
  )?.[0];
}

function readManifest(disk: Disk, directory: string): { name?: unknown; version?: unknown } {
  try {
    return JSON.parse(`${disk.read(join(directory, 'package.json'))}`) ?? {};
  } catch {
    return {};
  }
}
