import { join, resolve } from 'node:path';
import { Locks } from '../custody/locks.ts';
import { Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { TERMINALS, type Terminals } from '../terminal/table.ts';
import { ALONE, type Host } from './host.ts';

/** Absolute paths. Symlinks stay as the user gave them, because FirstMate compares these as strings. */
export interface Home {
  readonly directory: string;
  readonly state: string;
  readonly data: string;
  readonly config: string;
  readonly projects: string;
  /** The FirstMate checkout whose shim started us, or the home itself if it is an installed one. It decides the host. */
  readonly checkout: string | undefined;
}

/** What every operation on a home needs. */
export interface Context extends System {
  readonly home: Home;
  readonly locks: Locks;
  readonly host: Host;
  readonly terminals: Terminals;
}

/** A checkout has this file while fm-custody is installed in it. */
export const SHIM_PATH = 'bin/.fm-custody/shim.sh';

/** The command line chooses the host, and it comes along with the system. */
export function openHome(system: System & Partial<Pick<Context, 'host' | 'terminals'>>): Context {
  const home = resolveHome(system);
  const { host = ALONE, terminals = TERMINALS } = system;
  if (home.checkout !== undefined && host === ALONE)
    throw new Error(`${home.directory} belongs to a FirstMate checkout, and was opened without that host`);
  return { ...system, home, host, terminals, locks: new Locks(system) };
}

export function resolveHome({ env, cwd, disk }: System): Home {
  const checkout = env.FM_CUSTODY_CHECKOUT
    ? resolve(cwd, env.FM_ROOT_OVERRIDE || env.FM_CUSTODY_CHECKOUT)
    : undefined;
  const given = env.FM_HOME || checkout;
  if (given === undefined) {
    const remedy = 'name a directory to keep tasks in: fm-custody init ~/crew && export FM_HOME=~/crew';
    throw new Refusal('home-not-set', { problem: 'FM_HOME is not set', remedy });
  }
  const directory = resolve(cwd, given);
  if (disk.stat(disk.realPath(directory) ?? directory)?.kind !== 'directory') {
    throw new Refusal('home-missing', {
      problem: `FM_HOME names ${directory}, which is not a directory`,
      remedy: 'create it or correct FM_HOME',
    });
  }
  const place = (override: string | undefined, name: string): string =>
    requirePlainPath(override ? resolve(cwd, override) : join(directory, name));
  return {
    directory,
    state: place(env.FM_STATE_OVERRIDE, 'state'),
    data: place(env.FM_DATA_OVERRIDE, 'data'),
    config: place(env.FM_CONFIG_OVERRIDE, 'config'),
    projects: place(env.FM_PROJECTS_OVERRIDE, 'projects'),
    checkout: checkout ?? (disk.stat(join(directory, SHIM_PATH)) && directory),
  };
}

/** Paths go into line-based records and terminals, where a control character or a final space is lost. */
export function requirePlainPath(path: string): string {
  if (!/\p{Cc}|\s$/u.test(path)) return path;
  throw new Refusal('bad-path', {
    problem: `${JSON.stringify(path)} holds a control character or ends in a space`,
    remedy: 'use another path',
  });
}

/** Makes what a home lacks and changes nothing that it has. `created` is false if it lacked nothing. */
export function initHome(
  { cwd, disk, env }: System,
  given: string | undefined,
): { home: string; created: boolean } {
  const named = given ?? env.FM_HOME;
  if (!named) throw new Refusal('home-not-set', 'name a directory, as in: fm-custody init ~/crew');
  const home = requirePlainPath(resolve(cwd, named));
  const places = ['state', 'data', 'config'].map((name) => join(home, name));
  for (const path of [home, ...places]) {
    const kind = disk.stat(disk.realPath(path) ?? path)?.kind ?? 'directory';
    if (kind !== 'directory')
      throw new Refusal('bad-path', `${path} is not a directory; nothing was made, name another`);
  }
  return { home, created: places.map((path) => disk.makeDirectory(path)).includes(true) };
}

/** Starts one of our executables in the home, in a session of its own, and returns its pid. */
export function detachOwn(context: Context, name: string, ...args: string[]): Promise<number> {
  const [program, ...own] = context.ownCommand(name);
  return context.programs.detach(program, [...own, ...args], context.home.directory);
}
