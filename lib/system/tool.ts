import { spawnSync } from 'node:child_process';
import type { Environment } from './system.ts';

/** Runs one of the system's own tools. Exit 1 is an answer: ps and lsof use it for a pid that is gone. */
export type RunTool = (path: string, args: string[], env: Environment) => { pid: number; output: Buffer };

const TIMEOUT_MS = 30_000;

export const runTool: RunTool = (path, args, env) => {
  // Started in /, so that the tool itself is never a process at work in a worktree.
  const options = { env, cwd: '/', timeout: TIMEOUT_MS, killSignal: 'SIGKILL', maxBuffer: 2 ** 28 } as const;
  const { pid, error, status, signal, stdout, stderr } = spawnSync(path, args, options);
  if (error === undefined && (status === 0 || (status === 1 && stderr.length === 0)))
    return { pid, output: stdout };
  throw new Error(
    `${path} failed: ${error?.message ?? (`${stderr}`.trim() || (signal ?? `exit ${status}`))}`,
  );
};
