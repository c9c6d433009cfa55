import { dirname, isAbsolute, join, resolve } from 'node:path';
import { awakeByProcessors, awakeByTimer, type Clock, createClock } from './clock.ts';
import { createDisk, type Disk } from './disk.ts';
import { Refusal, unless } from './errors.ts';
import { createGit, type Git } from './git.ts';
import { createProcProcesses } from './proc.ts';
import { MARK_DIRECTORY, type Processes } from './processes.ts';
import { createPrograms, type Programs } from './programs.ts';
import { createPsProcesses } from './ps.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Everything outside the process. Code above this folder touches the world through nothing else. */
export interface System {
  readonly env: Environment;
  /** Where the user's relative paths start from. It may since have been removed. */
  readonly cwd: string;
  readonly disk: Disk;
  readonly clock: Clock;
  readonly processes: Processes;
  readonly programs: Programs;
  readonly git: Git;
  /** The argument array that starts one of this package's executables, as it is now. It throws if none does. */
  ownCommand(name: string): [string, ...string[]];
  /** A number in [0, 1), for identifiers that only have to differ. */
  random(): number;
}

const PATH_VARIABLE =
  /^((\w+_)?TMPDIR|FM_(HOME|CUSTODY_CHECKOUT|(ROOT|STATE|DATA|CONFIG|PROJECTS)_OVERRIDE))$/;

/** `mayBlock` is for a short command that handles no signals: it may run quick programs synchronously. */
export function createSystem(
  given: Environment,
  cwd: string,
  executable: string,
  { mayBlock = false } = {},
): System {
  const env = withoutMark(given);
  const disk = createDisk();
  const programs = createPrograms(withAbsolutePaths(env, cwd), mayBlock);
  const isMac = process.platform === 'darwin';
  const processes = isMac ? createPsProcesses(env) : createProcProcesses();
  return {
    env,
    cwd,
    disk,
    processes,
    programs,
    clock: createClock(processes.boot, isMac ? awakeByProcessors : awakeByTimer),
    git: createGit(programs),
    ownCommand: (name) => findOwnCommand(disk, env.PATH ?? '', executable, name),
    random: Math.random,
  };
}

/** A pane that we open at a worker's request is another task's, and must not get that worker's mark. */
function withoutMark(env: Environment): Environment {
  if (!env.PATH?.includes(MARK_DIRECTORY)) return env;
  const entries = env.PATH.split(':').filter((entry) => !entry.startsWith(MARK_DIRECTORY));
  return { ...env, PATH: entries.join(':'), FM_TASK_MARK: undefined };
}

/** The programs that we start do not share our directory. */
export function withAbsolutePaths(env: Environment, cwd: string): Environment {
  const relative = Object.entries(env).flatMap(([name, value]) =>
    value && PATH_VARIABLE.test(name) && !isAbsolute(value) ? [[name, resolve(cwd, value)]] : [],
  );
  return { ...env, ...Object.fromEntries(relative) };
}

/** The path of one of this package's pages for agents. */
export function skillPage({ ownCommand }: Pick<System, 'ownCommand'>, name: string): string {
  return join(ownCommand('fm-custody')[1] ?? '', '../../skills', name, 'SKILL.md');
}

/** Random lower-case letters and digits. */
export function randomToken(system: Pick<System, 'random'>, length: number): string {
  return Array.from({ length }, () => Math.floor(system.random() * 36).toString(36)).join('');
}

// Where Node and this package are. An upgrade can move either under a running process, so each use looks again.

/** The Node that runs us and the package that holds `executable`, or else those that the search path has. */
function findOwnCommand(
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
    throw new Refusal('installation-missing', `${problem}; ${remedy}`);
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

/**
 * For a process that lives all day and mostly waits on system calls: a small heap and no optimising compiler.
 * It takes effect after a moment, because a changed flag makes Node recompile each built-in module that it loads.
 */
export function favourMemoryOverSpeed(): void {
  const apply = async (): Promise<void> => {
    const { setFlagsFromString } = await import('node:v8');
    for (const flag of ['--optimize-for-size', '--no-opt']) setFlagsFromString(flag);
  };
  setTimeout(apply, 500).unref();
}
