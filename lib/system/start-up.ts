// What the user's start-up files export, learnt from a shell that has no terminal and that nobody types into.
import { basename, join } from 'node:path';
import { Refusal } from './errors.ts';
import type { Environment, System } from './system.ts';

// Every shell reads this alike.
const REPORT = ` /bin/sh -c '/usr/bin/env -0 >"$FM_REPORT_TO"'; exit`;
// The answer comes by a pipe of its own, since a start-up file may log the shell's output or leave a helper on it.
// The line is also the shell's input, for a file that puts another shell in its place. What is left is hung up.
const ASK = `line=$1; shift
directory=$(command -p mktemp -d) || exit
export FM_REPORT_TO="$directory/exports"
command -p mkfifo "$FM_REPORT_TO" || exit
{ printf '%s\\n' "$line" "$line" "$line" | "$@" -c "$line"; : >"$FM_REPORT_TO"; } >/dev/null 2>&1 &
command -p cat "$FM_REPORT_TO"
exec 3<>"$FM_REPORT_TO"
command -p rm -r "$directory"
trap '' HUP
kill -HUP 0`;

const answers = new WeakMap<System['programs'], Map<string, Promise<Environment>>>();

/** The environment that a new terminal's shell makes of this one. Empty if the shell does not say. It runs once. */
export function startUpExports(system: System, env: Environment, timeoutMs: number): Promise<Environment> {
  const known = answers.get(system.programs) ?? new Map<string, Promise<Environment>>();
  const key = JSON.stringify(env);
  const answer = known.get(key) ?? ask(system, env, timeoutMs);
  answers.set(system.programs, known.set(key, answer));
  return answer;
}

async function ask(system: System, env: Environment, timeoutMs: number): Promise<Environment> {
  const { SHELL: shell, HOME: home = '/' } = env;
  if (!shell) return {};
  const flags = takesLogin(system, basename(shell), home) ? ['-l', '-i'] : ['-i'];
  const without = Object.fromEntries(Object.keys(system.env).map((name) => [name, undefined]));
  const { end, stdout } = await system.programs.run('/bin/sh', ['-c', ASK, 'sh', REPORT, shell, ...flags], {
    env: { ...without, ...env },
    cwd: system.disk.stat(home) ? home : '/',
    timeoutMs,
    // A session of its own keeps it from the caller's terminal.
    onGroup: () => {},
  });
  if (end === 'timed-out') {
    const remedy = 'see what they wait for, or raise FM_CONTROL_LAUNCH_WAIT';
    throw new Refusal('launch-failed', `the start-up files of ${shell} did not finish; ${remedy}`);
  }
  return Object.fromEntries(
    [...stdout.matchAll(/([^=\0]+)=([^\0]*)\0/g)].map(([, name, value]) => [name, value]),
  );
}

/** csh takes -l only by itself, and with it bash leaves .bashrc to a profile. */
function takesLogin({ disk }: System, name: string, home: string): boolean {
  if (name !== 'bash') return !name.endsWith('csh');
  return ['.bash_profile', '.bash_login', '.profile'].some((file) => disk.stat(join(home, file)));
}
