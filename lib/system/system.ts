import { isAbsolute, resolve } from 'node:path';
import { awakeByProcessors, awakeByTimer, type Clock, createClock } from './clock.ts';
import { createDisk, type Disk } from './disk.ts';
import { createGit, type Git } from './git.ts';
import { findOwnCommand } from './installation.ts';
import { createProcProcesses } from './proc.ts';
import type { Processes } from './processes.ts';
import { createPrograms, type Programs } from './programs.ts';
import { createPsProcesses } from './ps.ts';
import { createTmux, type Tmux } from './tmux.ts';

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
  readonly tmux: Tmux;
  readonly git: Git;
  /** The argument array that starts one of this package's executables, as it is now. It throws if none does. */
  ownCommand(name: string): [string, ...string[]];
  /** A number in [0, 1), for identifiers that only have to differ. */
  random(): number;
}

const PATH_VARIABLE =
  /^((TMUX_)?TMPDIR|FM_(HOME|CUSTODY_CHECKOUT|(ROOT|STATE|DATA|CONFIG|PROJECTS)_OVERRIDE))$/;

export function createSystem(env: Environment, cwd: string, executable: string): System {
  const disk = createDisk();
  const programs = createPrograms(withAbsolutePaths(env, cwd));
  const isMac = process.platform === 'darwin';
  const processes = isMac ? createPsProcesses(env) : createProcProcesses();
  return {
    env,
    cwd,
    disk,
    processes,
    programs,
    clock: createClock(processes.boot, isMac ? awakeByProcessors : awakeByTimer),
    tmux: createTmux(programs),
    git: createGit(programs),
    ownCommand: (name) => findOwnCommand(disk, env.PATH ?? '', executable, name),
    random: Math.random,
  };
}

/** The programs that we start do not share our directory. */
function withAbsolutePaths(env: Environment, cwd: string): Environment {
  const relative = Object.entries(env).flatMap(([name, value]) =>
    value && PATH_VARIABLE.test(name) && !isAbsolute(value) ? [[name, resolve(cwd, value)]] : [],
  );
  return { ...env, ...Object.fromEntries(relative) };
}

/** Random lower-case letters and digits. */
export function randomToken(system: Pick<System, 'random'>, length: number): string {
  return Array.from({ length }, () => Math.floor(system.random() * 36).toString(36)).join('');
}
