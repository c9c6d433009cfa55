// Which release of an agent is installed. The disk is asked first, because starting an agent can take seconds.
import { basename, dirname, join } from 'node:path';
import type { Disk } from '../system/disk.ts';
import type { System } from '../system/system.ts';
import { parseJson } from '../system/text.ts';
import type { Harness } from './harness.ts';

const VERSION = /^\d+\.\d+\.\d+/;

/** A release that cannot be told, such as a wrapper's, is given the benefit of the doubt. So is a newer one. */
export async function releaseProblem(
  system: System,
  harness: Harness,
  executable: string,
): Promise<string | undefined> {
  const oldest = harness.releases?.oldest;
  const version =
    oldest &&
    (installedVersion(system.disk, harness, executable) ?? (await askVersion(system, harness, executable)));
  if (!version || isAtLeast(version, oldest)) return undefined;
  return `${executable} is ${harness.name} ${version}, which is not supported; install ${oldest} or later`;
}

export async function laterArguments(
  { disk, programs }: System,
  harness: Harness,
  executable: string,
): Promise<string[]> {
  const later = harness.releases?.later;
  if (later === undefined) return [];
  const version = installedVersion(disk, harness, executable);
  if (version) return isAtLeast(version, later.since) ? later.args : [];
  const { stdout, stderr } = await programs.run(executable, ['--help'], { timeoutMs: 30_000 });
  return `${stdout} ${stderr}`.split(/[\s=,]/).includes(later.args[0] ?? '') ? later.args : [];
}

async function askVersion(
  { programs }: System,
  { releases }: Harness,
  executable: string,
): Promise<string | undefined> {
  if (!releases?.versionFlag) return undefined;
  const { stdout } = await programs.run(executable, [releases.versionFlag], { timeoutMs: 30_000 });
  return /\d+\.\d+\.\d+/.exec(stdout)?.[0];
}

function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, 'en', { numeric: true }) >= 0;
}

function installedVersion(disk: Disk, harness: Harness, executable: string): string | undefined {
  const path = disk.realPath(executable) ?? executable;
  for (const directory of [dirname(path), dirname(dirname(path))]) {
    const { name, version } = parseJson(disk.read(join(directory, 'package.json'))) ?? {};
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
