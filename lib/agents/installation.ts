// Where an agent is installed, and which release. The disk is asked first, because starting one can take seconds.
import { basename, dirname, join, resolve } from 'node:path';
import type { Disk } from '../system/disk.ts';
import type { Environment, System } from '../system/system.ts';
import { parseJson } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import type { HarnessRow } from './row.schema.ts';
import type { Harness } from './table.ts';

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
