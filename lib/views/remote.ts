// Each host judges its own tasks. We only ask for its answer, and one that does not come is unknown.
import { parseJson } from '../custody/schema.ts';
import { Refusal } from '../system/errors.ts';
import { describeFailure } from '../system/programs.ts';
import type { System } from '../system/system.ts';
import { shellQuoted } from '../system/text.ts';
import { fleetStatusSchema, type HomeStatus } from './views.schema.ts';

export interface SshOptions {
  /** A file to use in place of the user's and the machine's ssh configuration. */
  readonly config: string | undefined;
  readonly timeoutMs: number;
}

// As scp writes it: [user@]host[:directory], with an IPv6 address in brackets.
const HOST = /^((?:\w[\w.+-]*@)?)(?:\[([\da-f:.]+)\]|(\w[\w.-]*))(?::([^\p{Cc}]+))?$/iu;

export function askHosts(
  system: System,
  hosts: readonly string[],
  options: SshOptions,
): Promise<HomeStatus[]> {
  const calls = [...new Set(hosts)].map((host) => ({ host, args: sshArguments(host, options) }));
  return Promise.all(calls.map(({ host, args }) => askHost(system, host, args, options.timeoutMs)));
}

function sshArguments(host: string, { config }: SshOptions): string[] {
  const [, user, address, name, home] = HOST.exec(host) ?? [];
  if (user === undefined) throw new Refusal('bad-host', `${JSON.stringify(host)} is not [user@]host[:home]`);
  const place = home?.replace(
    /^(~(?=\/|$))?(.*)$/,
    (_all, tilde, path) => (tilde ? '"$HOME"' : '') + shellQuoted(path),
  );
  const status = `${place ? `env FM_HOME=${place} ` : ''}fm-custody status --json`;
  // Only a login shell has the user's PATH and FM_HOME.
  const command = `exec "$SHELL" -lc ${shellQuoted(status)}`;
  const configuration = config === undefined ? [] : ['-F', config];
  return [...configuration, '-T', '-o', 'BatchMode=yes', '--', `${user}${address ?? name}`, command];
}

async function askHost(
  { programs }: System,
  host: string,
  args: string[],
  timeoutMs: number,
): Promise<HomeStatus> {
  const outcome = await programs.run('ssh', args, { timeoutMs });
  const unknown = (problem: string): HomeStatus => ({ host, fleet: null, problem });
  if (outcome.exitCode === 127) return unknown('fm-custody is not on the PATH of a login shell there');
  if (outcome.exitCode !== 0) return unknown(describeFailure('ssh', outcome));
  // A login script may print before the answer.
  const answer = outcome.stdout.slice(Math.max(0, outcome.stdout.indexOf('{"sites":'))).split('\n')[0] ?? '';
  const parsed = parseJson(fleetStatusSchema, Buffer.from(answer));
  const fleet = parsed.problem === undefined ? parsed.value.sites[0]?.fleet : undefined;
  return fleet
    ? { host, fleet, problem: null }
    : unknown(`its answer is not a fleet's status (${parsed.problem}); install the same version there`);
}
