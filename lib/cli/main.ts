import { hasCode, messageOf, Refusal, unless } from '../system/errors.ts';
import { EXIT_CODES } from '../system/reasons.ts';
import { createSystem } from '../system/system.ts';
import { openHome } from '../task/home.ts';
import { listTaskIds } from '../task/task.ts';
import { chooseHost } from './host.ts';
import { badUsage } from './input.ts';
import { failureSchema } from './output.schema.ts';
import { diagnose, endProgress, print, printJson } from './output.ts';
import {
  type Arguments,
  COMPLETE_FLAG,
  mentionsHelp,
  type Program,
  takesHost,
  usageOf,
  type Verb,
} from './verb.ts';

/** Runs a program on this process's arguments, and sets the exit code. */
export function main(program: Program): void {
  // A reader that has gone, such as `head`, must not stop a command half-way.
  process.stdout.on('error', (error) => {
    if (!hasCode(error, 'EPIPE')) throw error;
  });
  void run(program, process.argv.slice(2)).then((code) => {
    endProgress();
    process.exitCode = code;
  });
}

async function run(program: Program, argv: string[]): Promise<number> {
  const cwd = startDirectory();
  // Only now, since yargs asks for the current directory as it loads.
  const { complete, readCommandLine } = await import('./command-line.ts');
  const line = readCommandLine(program, argv);
  const { verb } = line;
  try {
    // A copy, because each look into `process.env` calls into the C library.
    const env = { ...process.env };
    const bare = createSystem(env, cwd, process.argv[1] ?? '', { mayBlock: !verb?.handlesSignals?.(line) });
    const system = { ...bare, host: await chooseHost(bare) };
    if (argv[0] === COMPLETE_FLAG) {
      const words = await complete(program, argv.slice(1), () => listTaskIds(openHome(system)));
      if (words.length > 0) print(words.join('\n'));
      return 0;
    }
    if (verb && takesHost(verb) && 'host' in line.options && line.options.host && !line.options.help) {
      if (line.problem) throw line.problem;
      checkWordCount(program, verb, line);
      return await (await import('./remote.ts')).runOnHost(system, program, verb, line);
    }
    const routed = await program.route?.(system, line);
    if (routed !== undefined) return routed;
    if (line.problem) throw line.problem;
    if (verb ? line.options.help : mentionsHelp(argv)) {
      print(await line.help());
      return 0;
    }
    if (verb === undefined) throw noVerb(program);
    checkWordCount(program, verb, line);
    return (await verb.run(line, system)) ?? 0;
  } catch (error) {
    const { code, kind, message } = error instanceof Refusal ? error : new Refusal('fault', messageOf(error));
    diagnose('error', message);
    const next = program.nextAfter?.(code, verb);
    if (argv.find((word) => word === '--json' || word === '--') === '--json')
      printJson(failureSchema, { error: { code, message }, ...(next && { next }) });
    else if (next) print(`Next: ${next}`);
    return verb?.exitCodes?.[code] ?? verb?.exitCodes?.[kind] ?? EXIT_CODES[kind];
  }
}

/** A shell can be left in a directory that was removed, such as the worktree of a retired task. */
function startDirectory(): string {
  const directory = unless(['ENOENT'], () => process.cwd());
  if (directory !== undefined) return directory;
  // Libraries ask for it as they load.
  process.chdir('/');
  return process.env.PWD?.startsWith('/') ? process.env.PWD : '/(removed)';
}

function noVerb({ name, verbs, idFirst }: Program): Refusal {
  const choices = verbs.map((verb) => verb.name).join('|');
  return badUsage(`usage: ${name} ${idFirst ? '<id> ' : ''}${choices}; see ${name} --help`);
}

function checkWordCount(program: Program, verb: Verb, { words }: Arguments): void {
  const wanted = verb.words.split(' ').filter(Boolean);
  const least = wanted.filter((word) => word.startsWith('<')).length;
  if (words.length >= least && (words.length <= wanted.length || verb.words.includes('..'))) return;
  throw badUsage(`usage: ${usageOf(program, verb)} [options]; add --help for more`);
}
