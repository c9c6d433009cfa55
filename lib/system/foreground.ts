// Runs a user's command in our place: it gets our streams and our signals, and we get its exit code.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Writable } from 'node:stream';
import type { System } from './system.ts';

// The shell waits for our word, so the command never runs if we die before we have recorded its pid.
const HELD_BACK = 'read -r _ <&3 && exec "$@" 3<&-';
const FORWARDED = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2'] as const;

/** As in a shell, the code is 127 for a command that is not found, and 128 plus the signal that ended one. */
export async function runInForeground(
  { env, cwd, processes }: System,
  command: readonly string[],
  beforeStart: (pid: number) => void,
): Promise<number> {
  const child = spawn('/bin/sh', ['-c', HELD_BACK, 'fm-custody', ...command], {
    cwd,
    env,
    stdio: ['inherit', 'inherit', 'inherit', 'pipe'],
  });
  const forward = (signal: NodeJS.Signals): void => {
    // A terminal sends its own keys' signals to the command too, and a second one often means "abort".
    const own = signal === 'SIGINT' || signal === 'SIGQUIT' ? processes.get(processes.self) : undefined;
    if (own === undefined || own.foregroundGroup !== own.group) child.kill(signal);
  };
  for (const signal of FORWARDED) process.on(signal, forward);
  const word = (child.stdio[3] as Writable).on('error', () => {});
  try {
    if (child.pid !== undefined) beforeStart(child.pid);
    word.write('\n');
    const [code, signal]: (number | NodeJS.Signals | null)[] = await once(child, 'exit');
    return typeof code === 'number' ? code : 128 + constants.signals[signal as NodeJS.Signals];
  } finally {
    word.destroy();
    for (const signal of FORWARDED) process.off(signal, forward);
  }
}
