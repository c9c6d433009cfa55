import { onExit } from 'signal-exit';
import { $ } from 'zx/core';
import { unless } from './errors.ts';
import type { Outcome, RunOptions } from './programs.ts';
import { shellQuoted } from './text.ts';

/** Runs a user's shell text. Whatever it leaves running in its process group ends with it. */
export async function runShell(text: string, options: RunOptions): Promise<Outcome> {
  const { cwd, env, input = '', onGroup, timeoutMs } = options;
  const shell = $({
    cwd,
    env: { ...env },

    shell: '/bin/sh',
    prefix: '',
    quote: shellQuoted,
    detached: true,
    nothrow: true,
    quiet: true,
  });
  const running = shell`exec /bin/sh -c ${text}`;
  // zx starts the child on a later tick.
  await new Promise(setImmediate);
  const { child } = running;
  const group = child?.pid;
  if (child === undefined || group === undefined) {
    return { end: 'not-started', exitCode: undefined, stdout: '', stderr: (await running).message };
  }

  const endGroup = (): void => void unless(['ESRCH', 'EPERM'], () => process.kill(-group, 'SIGKILL'));
  let timedOut = false;
  const deadline = setTimeout(() => {
    timedOut = child.exitCode === null;
    endGroup();
    child.stdout?.destroy();
    child.stderr?.destroy();
  }, timeoutMs);
  child.stdin?.on('error', () => {});
  child.once('exit', endGroup);
  // Ctrl-C does not reach a group of its own, and nobody would be left to keep its deadline.
  const stopWatching = onExit(endGroup);
  try {
    onGroup?.(group);
    // Not zx's own input, which it writes before the failure to reach a command that has ended can be caught.
    child.stdin?.end(input);
    const { exitCode, stdout, stderr } = await running;
    if (timedOut) return { end: 'timed-out', exitCode: undefined, stdout, stderr };
    return {
      end: exitCode === null ? 'signalled' : 'exited',
      exitCode: exitCode ?? undefined,
      stdout,
      stderr,
    };
  } catch (error) {
    endGroup();
    throw error;
  } finally {
    clearTimeout(deadline);
    stopWatching();
  }
}
