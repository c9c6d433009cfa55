// Running one of our commands on another machine, through the user's own OpenSSH.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Refusal } from './errors.ts';
import type { Outcome } from './programs.ts';
import { randomToken, type System } from './system.ts';
import { sha256, shellQuoted } from './text.ts';

export interface Remote {
  /** As the user wrote it. */
  readonly name: string;
  readonly destination: string;
  readonly home: string | undefined;
  /** A file to use in place of the user's and the machine's ssh configuration. */
  readonly config: string | undefined;
}

export interface RemoteCommand {
  /** Shell words. */
  readonly words: readonly string[];
  readonly input?: Buffer | undefined;
  readonly timeoutMs: number;
}

// As scp writes it: [user@]host[:directory], with an IPv6 address in brackets.
const HOST = /^((?:\w[\w.+-]*@)?)(?:\[([\da-f:.]+)\]|(\w[\w.-]*))(?::([^\p{Cc}]+))?$/iu;
// Only a login shell has the user's PATH and FM_HOME.
const LOGIN = 'exec "$SHELL" -lc';
const MAX_SOCKET_PATH = 80;

export function parseRemote(name: string, config: string | undefined): Remote {
  const [, user, address, host, home] = HOST.exec(name) ?? [];
  if (user === undefined) throw new Refusal('bad-host', `${JSON.stringify(name)} is not [user@]host[:home]`);
  return { name, destination: `${user}${address ?? host}`, home, config };
}

/** A path as a shell word, in which only a leading `~` means anything. */
export function remotePath(path: string): string {
  return path.replace(
    /^(~(?=\/|$))?(.*)$/s,
    (_all, tilde, rest) => (tilde ? '"$HOME"' : '') + shellQuoted(rest),
  );
}

/**
 * The command travels on standard input, so no login shell reads the user's text, and no `ps` shows its input. It is
 * one compound command, of which a connection that breaks half-way runs nothing. `hasBegun` is whether it was seen to start.
 */
export async function runRemote(
  system: System,
  remote: Remote,
  command: RemoteCommand,
): Promise<Outcome & { hasBegun: boolean }> {
  // A login script may print before us.
  const mark = `fm-${randomToken(system, 12)}`;
  const input = Buffer.from(shellQuoted(command.input?.toString('latin1') ?? ''), 'latin1');
  const script = Buffer.concat([
    Buffer.from(`{ echo ${mark}; printf %s `),
    input,
    Buffer.from(` | ${commandText(remote, command.words)}; exit; }\n`),
  ]);
  const args = [
    ...(await sshOptions(system, remote)),
    '-T',
    '-o',
    'BatchMode=yes',
    '--',
    remote.destination,
    `${LOGIN} 'exec /bin/sh'`,
  ];
  const outcome = await system.programs.run('ssh', args, { input: script, timeoutMs: command.timeoutMs });
  const start = outcome.stdout.indexOf(`${mark}\n`);
  return {
    ...outcome,
    stdout: start < 0 ? '' : outcome.stdout.slice(start + mark.length + 1),
    hasBegun: start >= 0,
  };
}

/** The command line of an ssh that gives those words the caller's terminal. */
export async function interactiveCommand(
  system: System,
  remote: Remote,
  words: readonly string[],
): Promise<string[]> {
  return [
    'ssh',
    ...(await sshOptions(system, remote)),
    '-t',
    '--',
    remote.destination,
    `${LOGIN} ${shellQuoted(commandText(remote, words))}`,
  ];
}

function commandText({ home }: Remote, words: readonly string[]): string {
  return [...(home ? ['env', `FM_HOME=${remotePath(home)}`] : []), ...words].join(' ');
}

/** One shared connection, and an end to the wait for a dead one. What the user has set up for either stands. */
async function sshOptions(
  { disk, env, programs }: System,
  { config, destination }: Remote,
): Promise<string[]> {
  const file = config === undefined ? [] : ['-F', config];
  const { stdout: settings } = await programs.run('ssh', [...file, '-G', '--', destination], {
    timeoutMs: 10_000,
  });
  const directory = join(env.HOME ?? homedir(), '.ssh');
  const socket = join(directory, `fm-${sha256(settings).slice(0, 12)}`);
  const shares = !/^controlpath /m.test(settings) && Buffer.byteLength(socket) <= MAX_SOCKET_PATH;
  if (shares) disk.makeDirectory(directory);
  const options = [
    ...(shares
      ? ['ControlMaster=auto', 'ControlPersist=60', `ControlPath="${socket.replaceAll('%', '%%')}"`]
      : []),
    ...(/^serveraliveinterval 0$/m.test(settings) ? ['ServerAliveInterval=10'] : []),
    ...(/^connecttimeout none$/m.test(settings) ? ['ConnectTimeout=30'] : []),
  ];
  return [...file, ...options.flatMap((option) => ['-o', option])];
}
