// Calls into the bash that a FirstMate checkout keeps beside our shims. Each call has a deadline.

import { join, resolve } from 'node:path';
import { describeFailure, type Outcome, outputOf, type RunOptions } from '../system/programs.ts';
import type { Environment, System } from '../system/system.ts';
import type { Context, Home } from '../task/home.ts';

export interface LibraryCall extends RunOptions {
  /** Names in the checkout's bin/, sourced in this order. */
  readonly libraries: readonly string[];
  /** Our own shell text, never a user's. Values reach it as `"$1"`, `"$2"` and so on. */
  readonly script: string;
  readonly args?: readonly string[];
}

/** Our answer to a shim that only asks whether the checkout's own script should run. */
export const BASH_WANTED = 99;

const LIBRARY_FAILED = 125;
const ABSENT: Outcome = { end: 'not-started', exitCode: undefined, stdout: '', stderr: '' };

/** The directory of the shim that started us. FM_ROOT_OVERRIDE moves FirstMate's root, but not its scripts. */
export function checkoutOf({ env, cwd }: System, home: Home): string {
  return resolve(cwd, env.FM_CUSTODY_CHECKOUT || (home.checkout ?? home.directory));
}

export function checkoutBin(context: Context): string | undefined {
  return context.home.checkout && join(checkoutOf(context, context.home), 'bin');
}

/** Empty if the checkout has no such script. For what only its text can tell, such as the verbs that it has. */
export function readSibling(context: Context, name: string): string {
  const path = siblingPath(context, name);
  return `${(path && context.disk.read(path)) ?? ''}`;
}

/** A script that is our direct child, and has this environment, runs as FirstMate wrote it. */
export function handedOver({ processes }: System): Environment {
  return { FM_CUSTODY_CHECKOUT: undefined, FM_CUSTODY_HANDED_BY: String(processes.self) };
}

/** Undefined in a home that stands alone, and in a checkout that has no such file. */
export function siblingPath(context: Context, name: string): string | undefined {
  const bin = checkoutBin(context);
  return bin && context.disk.stat(join(bin, name)) ? join(bin, name) : undefined;
}

/** Runs `bin/<name>`, or the given absolute path. An absent script is `not-started`. */
export async function runSibling(
  context: Context,
  name: string,
  args: readonly string[],
  options: RunOptions,
): Promise<Outcome> {
  const path = name.includes('/') ? name : siblingPath(context, name);
  return path === undefined ? ABSENT : context.programs.run(path, args, inHome(context, options));
}

/** False if the checkout has no such script. One that fails throws. */
export async function runIfPresent(
  context: Context,
  name: string,
  args: string[],
  env: Environment = {},
): Promise<boolean> {
  if (!siblingPath(context, name)) return false;
  outputOf(name, await runSibling(context, name, args, { env, timeoutMs: 60_000 }));
  return true;
}

/**
 * Sources libraries in a new bash and runs a script there. An absent library is `not-started`.
 * That bash waits for ever on a lock that we hold, so hold none that the script may take.
 */
export async function callLibrary(context: Context, call: LibraryCall): Promise<Outcome> {
  const { libraries, script, args = [], ...options } = call;
  const paths = libraries.flatMap((name) => siblingPath(context, name) ?? []);
  if (paths.length < libraries.length) return ABSENT;
  const text = `for library in "\${@:1:${paths.length}}"; do . "$library" || exit ${LIBRARY_FAILED}; done; shift ${paths.length}\n${script}`;
  return context.programs.run(
    'bash',
    ['-c', text, 'fm-custody', ...paths, ...args],
    inHome(context, options),
  );
}

/** For a call whose exit code is its own business. One that was cut short must not pass for one with nothing to say. */
export function requireFinished(name: string, outcome: Outcome): Outcome {
  if (wasCutShort(outcome)) throw new Error(describeFailure(name, outcome));
  return outcome;
}

export function wasCutShort({ end, exitCode }: Outcome): boolean {
  return end === 'timed-out' || end === 'signalled' || exitCode === LIBRARY_FAILED;
}

/** Names our home outright, and gives the call a process group, so that its deadline ends all of it. */
function inHome({ home }: Context, options: RunOptions): RunOptions {
  return { cwd: home.directory, onGroup: () => {}, ...options, env: { ...placesOf(home), ...options.env } };
}

export function placesOf({ directory, state, data, config }: Home): Record<string, string> {
  return { FM_HOME: directory, FM_STATE_OVERRIDE: state, FM_DATA_OVERRIDE: data, FM_CONFIG_OVERRIDE: config };
}

/** A feature that a home turns on by creating `config/<name>`. */
export function isSwitchedOn({ disk, home }: Context, name: string): boolean {
  return disk.stat(join(home.config, name)) !== undefined;
}

// FirstMate has two lineages: kunchenguid's (upstream), and dnth's fork, which has many more rules and duties.

const forks = new WeakMap<Home, boolean>();

/** Reads the checkout once for each home. */
export function isFork(context: Context): boolean {
  const answer = forks.get(context.home) ?? detectFork(context);
  forks.set(context.home, answer);
  return answer;
}

/** The wake library reads the markers that we write, so the functions that it defines decide their form. */
function detectFork(context: Context): boolean {
  const library = readSibling(context, 'fm-wake-lib.sh');
  const defines = (name: string): boolean => library.includes(`${name}()`);
  if (defines('fm_wake_signal_seen_current')) return false;
  return defines('fm_wake_status_seen_commit') || defines('fm_wake_turnend_marker_is_stale');
}
