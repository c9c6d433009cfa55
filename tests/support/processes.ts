import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';

/** Waits for a condition, and returns its first truthy value. */
export async function until(look, what = `${look}`) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await setTimeout(10)) {
    const answer = await look();
    if (answer) return answer;
  }
  assert.fail(`never happened: ${what}`);
}

/**
 * A process in a group of its own, which ends with the test. `ended` resolves to its exit code or signal,
 * and `text()` is what it has printed so far.
 */
export function start(t, program, args, options = {}) {
  const child = spawn(program, args, { env: { PATH: '/usr/bin:/bin' }, detached: true, ...options });
  let text = '';
  for (const stream of [child.stdout, child.stderr])
    stream?.on('data', (chunk) => {
      text += chunk;
    });
  const ended = once(child, 'exit').then(([code, signal]) => code ?? signal);
  // While a member holds the pipes the group has not ended, so its id is still ours to signal.
  let closed = false;
  child.on('close', () => {
    closed = true;
  });
  t.after(() => {
    try {
      if (!closed) process.kill(-child.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  });
  return Object.assign(child, { ended, text: () => text });
}

export function sleeper(t, options = {}) {
  return start(t, 'sleep', ['600'], options);
}

/** The pid of a process that has ended. */
export async function deadPid(t) {
  const child = start(t, 'true', []);
  await child.ended;
  return child.pid;
}
