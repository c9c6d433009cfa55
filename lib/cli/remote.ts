// `--host`: the same command, run on the task's own machine. Every decision about a task is made there.
import { resolve } from 'node:path';
import { Refusal } from '../system/errors.ts';
import { runInForeground } from '../system/foreground.ts';
import { describeFailure } from '../system/programs.ts';
import { interactiveCommand, parseRemote, type Remote, remotePath, runRemote } from '../system/ssh.ts';
import type { System } from '../system/system.ts';
import { printable, shellQuoted, shellWord } from '../system/text.ts';
import { readInputBytes } from './input.ts';
import { endProgress, showProgress } from './output.ts';
import { type Arguments, optionsOf, type Program, type Verb } from './verb.ts';

const SSH_FAILED = 255;
const MAX_INPUT_BYTES = 4 * 2 ** 20;
// `recover --wait` and `hold` last as long as the work does. A dead connection is noticed much sooner.
const LONGEST_MS = 86_400_000;

export function remoteFrom({ cwd }: System, host: string, config: string | undefined): Remote {
  return parseRemote(host, config === undefined || config === 'none' ? config : resolve(cwd, config));
}

export async function runOnHost(
  system: System,
  program: Program,
  verb: Verb,
  given: Arguments,
): Promise<number> {
  const { host, 'ssh-config': config, ...options } = given.options as Record<string, string | undefined>;
  const remote = remoteFrom(system, `${host}`, config);
  const asked = { words: given.words, options } as Arguments;
  const prepared = await verb.forHost?.(asked, system);
  const { line, input } = prepared ?? (await withInput(system, verb, asked));
  const words = wordsOf(program, verb, line);
  if (verb.needsTerminal)
    return runInForeground(system, await interactiveCommand(system, remote, words), () => {});

  showProgress(() => `waiting for ${remote.name}`);
  const run = (): ReturnType<typeof runRemote> =>
    runRemote(system, remote, { words, input, timeoutMs: LONGEST_MS });
  const first = await run();
  const outcome = first.exitCode === SSH_FAILED && prepared?.repeatWith ? await run() : first;
  if (outcome.exitCode === SSH_FAILED || outcome.end !== 'exited' || !outcome.hasBegun) {
    const check = `it is not known whether ${remote.name} ran the command, so look before you repeat it: fm-custody status --host ${shellWord(remote.name)}`;
    const remedy = prepared?.repeatWith
      ? `to try again and repeat nothing, add ${prepared.repeatWith}`
      : check;
    throw new Refusal('host-unreachable', {
      problem: describeFailure('ssh', { ...outcome, stdout: '' }),
      remedy,
    });
  }
  if (outcome.exitCode === 127 && verb.name !== 'hold')
    throw new Refusal(
      'host-unreachable',
      `${program.name} is not on the PATH of a login shell on ${remote.name}`,
    );
  endProgress();
  process.stderr.write(printable(outcome.stderr));
  process.stdout.write(printable(outcome.stdout));
  return outcome.exitCode ?? 1;
}

/** A file that an option names is on this machine, so its text goes along. */
async function withInput(
  system: System,
  verb: Verb,
  line: Arguments,
): Promise<{ line: Arguments; input?: Buffer }> {
  const values = line.options as Record<string, unknown>;
  const [name] = Object.entries(verb.options).find(([each, { isFile }]) => isFile && values[each]) ?? [];
  if (name === undefined) return { line };
  const input = await readInputBytes(system, `${values[name]}`, name, MAX_INPUT_BYTES);
  return { line: { ...line, options: { ...line.options, [name]: '-' } }, input };
}

/** Only what was given is passed on, so a host of another version takes whatever it knows. */
function wordsOf(program: Program, verb: Verb, { words, options }: Arguments): string[] {
  const flags = Object.keys(optionsOf(verb)).flatMap((name) => {
    const flag = name.length > 1 ? `--${name}` : `-${name}`;
    const values = [(options as Record<string, unknown>)[name] || []].flat();
    return values.flatMap((value) =>
      value === true
        ? flag
        : name.length > 1
          ? shellQuoted(`${flag}=${value}`)
          : [flag, remotePath(`${value}`)],
    );
  });
  const kinds = verb.words.split(' ');
  const [id, ...rest] = words.map((word, index) =>
    kinds[index] === '[project]' ? remotePath(word) : shellQuoted(word),
  );
  const positionals = (program.idFirst ? rest : [id, ...rest]).flatMap((word) => word ?? []);
  const start = program.idFirst ? [id ?? '', verb.name] : [verb.name];
  const needsEnd = words.some((word) => word.startsWith('-'));
  return [program.name, ...start.filter(Boolean), ...flags, ...(needsEnd ? ['--'] : []), ...positionals];
}
