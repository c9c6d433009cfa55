import type { ChildProcess } from 'node:child_process';
import fs from 'node:fs';
import type { Result } from 'execa';
import { Refusal, unless } from './errors.ts';
import { programFailed } from './reasons.ts';
import type { Environment } from './system.ts';
import { withoutLogin } from './text.ts';

export interface RunOptions {
  readonly timeoutMs: number;
  /** `/` unless given, since the directory that we were started in can be removed at any time. */
  readonly cwd?: string;
  /** Added to our own environment; undefined removes a variable. */
  readonly env?: Environment;
  readonly input?: string | Uint8Array;
  /** `latin1` keeps each byte, for output that need not be UTF-8. */
  readonly encoding?: 'utf8' | 'latin1';
  /** Gives the program a process group of its own, which a timeout ends whole, and reports its id. */
  readonly onGroup?: (group: number) => void;
  /** Reports the pid of a program that is not quick. */
  readonly onStart?: (pid: number) => void;
  /** It normally ends within milliseconds, so nothing else need run meanwhile. */
  readonly quick?: boolean;
}

export interface Outcome {
  readonly end: 'exited' | 'not-started' | 'timed-out' | 'signalled';
  /** Set only when the program exited by itself. */
  readonly exitCode: number | undefined;
  readonly stdout: string;
  readonly stderr: string;
}

/** What is written and not read goes when it is closed, or when we end. */
export interface Pipe {
  write(text: string): void;
  close(): void;
}

export interface Programs {
  /** Runs a program with an argument array. It never rejects and never outlasts its deadline. */
  run(program: string, args: readonly string[], options: RunOptions): Promise<Outcome>;
  /** Runs shell text that a user supplied, through `sh -c`, in a process group of its own. */
  runShell(text: string, options: RunOptions): Promise<Outcome>;
  /** Starts a program in a session of its own, with none of our streams, and returns its pid. */
  detach(program: string, args: readonly string[], cwd: string): Promise<number>;
  /** Makes a named pipe and holds it open, for text that must be neither on disk nor in an argument. */
  openPipe(path: string): Promise<Pipe>;
  /** The absolute path at which a search path has this executable. */
  find(name: string, path: string): Promise<string | undefined>;
}

type Child = Pick<ChildProcess, 'pid' | 'kill' | 'stdout' | 'stderr'>;
type Ending = Pick<Result, 'timedOut' | 'exitCode' | 'signal' | 'isMaxBuffer'>;

// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Blocking on a quick program costs a third of the CPU, but keeps the process from answering a signal. */
export function createPrograms(baseEnv: Environment, mayBlock: boolean): Programs {
  const complete = (options: RunOptions): RunOptions => ({
    ...options,
    quick: mayBlock && options.quick === true,
    cwd: options.cwd ?? '/',
    env: { ...baseEnv, ...options.env },
    timeoutMs: Math.min(options.timeoutMs, LONGEST_TIMER_MS),
  });
  return {
    run: (program, args, options) => run(program, args, complete(options)),
    async runShell(text, options): Promise<Outcome> {
      const { runShell } = await import('./shell.ts');
      return runShell(text, complete(options));
    },
    async detach(program, args, cwd): Promise<number> {
      const { execa } = await import('execa');
      const options = { cwd, env: baseEnv, extendEnv: false, detached: true, reject: false };
      const child = execa(program, args, { ...options, stdio: 'ignore' });
      child.unref();
      if (child.pid === undefined) throw new Error((await child).shortMessage);
      return child.pid;
    },
    async openPipe(path): Promise<Pipe> {
      const options = complete({ timeoutMs: 10_000, quick: true });
      outputOf('mkfifo', await run('/bin/sh', ['-c', 'command -p mkfifo -m 600 "$0"', path], options));
      const { Socket } = await import('node:net');
      const socket = new Socket({ fd: fs.openSync(path, 'r+'), readable: false });
      return {
        write: (text) => void socket.write(text),
        close(): void {
          fs.rmSync(path, { force: true });
          socket.destroy();
        },
      };
    },
    async find(name, path): Promise<string | undefined> {
      const { default: which } = await import('which');
      return which.sync(name, { path, nothrow: true }) ?? undefined;
    },
  };
}

/** Why a program did not succeed, in a phrase that starts with its name. */
export function describeFailure(program: string, outcome: Outcome): string {
  switch (outcome.end) {
    case 'not-started':
      return `${program} could not be started; check that it is installed and on PATH`;
    case 'timed-out':
      return `${program} did not answer in time`;
    case 'signalled':
      return `${program} was killed by a signal`;
    case 'exited':
      return `${program} exited ${outcome.exitCode}: ${withoutLogin(outcome.stderr || outcome.stdout)
        .trim()
        .slice(-500)}`;
  }
}

/** The output of a program that has to succeed. */
export function outputOf(program: string, outcome: Outcome): string {
  if (outcome.exitCode === 0) return outcome.stdout;
  throw new Refusal(programFailed(program), describeFailure(program, outcome));
}

async function run(program: string, args: readonly string[], options: RunOptions): Promise<Outcome> {
  if ([program, ...args].some((word) => word.includes('\0')))
    return { end: 'not-started', exitCode: undefined, stdout: '', stderr: 'an argument holds a NUL byte' };
  const { execa, execaSync } = await import('execa');
  const { cwd, env, input, encoding = 'utf8', onGroup, quick, timeoutMs } = options;
  const settings = {
    cwd,
    env,
    extendEnv: false,
    ...(input === undefined ? ({ stdin: 'ignore' } as const) : { input }),
    encoding: 'buffer',
    stripFinalNewline: false,
    reject: false,
  } as const;
  const result =
    quick && onGroup === undefined
      ? execaSync(program, args, { ...settings, timeout: Math.ceil(timeoutMs), killSignal: 'SIGKILL' })
      : await supervise(execa(program, args, { ...settings, detached: onGroup !== undefined }), options);
  const decode = (bytes: Uint8Array | undefined): string => Buffer.from(bytes ?? []).toString(encoding);
  const end = endOf(result);
  const exitCode = end === 'exited' ? result.exitCode : undefined;
  return { end, exitCode, stdout: decode(result.stdout), stderr: decode(result.stderr) };
}

/** Not execa's own timeout, which goes on waiting for a grandchild that holds the pipes. */
async function supervise<R extends Ending>(
  child: Child & Promise<R>,
  { onGroup, onStart, timeoutMs }: RunOptions,
): Promise<R> {
  let timedOut = false;
  const deadline = setTimeout(() => {
    timedOut = true;
    abandon(child, onGroup !== undefined);
  }, timeoutMs);
  try {
    if (child.pid !== undefined) for (const report of [onGroup, onStart]) report?.(child.pid);
    return { ...(await child), timedOut };
  } catch (error) {
    abandon(child, true);
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}

function endOf({ timedOut, exitCode, signal, isMaxBuffer }: Ending): Outcome['end'] {
  if (timedOut) return 'timed-out';
  if (signal !== undefined || isMaxBuffer) return 'signalled';
  return exitCode === undefined ? 'not-started' : 'exited';
}

function abandon(child: Child, wholeGroup: boolean): void {
  const { pid } = child;
  // macOS answers EPERM for a group that holds only zombies.
  if (wholeGroup && pid !== undefined) unless(['ESRCH', 'EPERM'], () => process.kill(-pid, 'SIGKILL'));
  child.kill('SIGKILL');
  child.stdout?.destroy();
  child.stderr?.destroy();
}
