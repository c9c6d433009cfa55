import { hasCode, messageOf, Refusal, unless } from '../system/errors.ts';
import { EXIT_CODES } from '../system/reasons.ts';
import { createSystem } from '../system/system.ts';
import { parseArguments } from './arguments.ts';
import { chooseHost } from './host.ts';
import { failureSchema } from './output.schema.ts';
import { diagnose, endProgress, print, printJson } from './output.ts';
import { type Arguments, COMPLETE_FLAG, optionsOf, type Program, usageOf, type Verb } from './verb.ts';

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
  const { verb, rest } = selectVerb(program, argv);
  try {
    // A copy, because each look into `process.env` calls into the C library.
    const bare = createSystem({ ...process.env }, startDirectory(), process.argv[1] ?? '');
    const system = { ...bare, host: await chooseHost(bare) };
    if (argv[0] === COMPLETE_FLAG) {
      const words = (await import('./complete.ts')).complete(program, argv.slice(1), system);
      if (words.length > 0) print(words.join('\n'));
      return 0;
    }
    const routed = await program.route?.(system, argv, verb);
    if (routed !== undefined) return routed;
    if (verb === undefined && !argv.some((word) => word === '--help' || word === '-h')) throw noVerb(program);
    const args = verb && parseArguments(rest, optionsOf(verb));
    if (verb === undefined || args === undefined || args.options.help) {
      const { renderHelp } = await import('./help.ts');
      print(await renderHelp(program, verb));
      return 0;
    }
    checkWordCount(program, verb, args);
    return (await verb.run(args, system)) ?? 0;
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

function selectVerb({ verbs, idFirst }: Program, argv: string[]): { verb: Verb | undefined; rest: string[] } {
  if (verbs[0]?.name === '') return { verb: verbs[0], rest: argv };
  // As in `git -C DIR status`, a directory or task may come before the verb.
  const leading = /^(-C|--task)$/.test(argv[0] ?? '') ? 2 : 0;
  const asksForHelp = argv.length === 2 && /^(-h|--help)$/.test(argv[1] ?? '');
  const position = idFirst && !asksForHelp ? 1 : leading;
  return { verb: verbs.find(({ name }) => name === argv[position]), rest: argv.toSpliced(position, 1) };
}

function noVerb({ name, verbs, idFirst }: Program): Refusal {
  const choices = verbs.map((verb) => verb.name).join('|');
  return new Refusal('bad-usage', `usage: ${name} ${idFirst ? '<id> ' : ''}${choices}; see ${name} --help`);
}

function checkWordCount(program: Program, verb: Verb, { words }: Arguments): void {
  const wanted = verb.words.split(' ').filter(Boolean);
  const least = wanted.filter((word) => word.startsWith('<')).length;
  if (words.length >= least && (words.length <= wanted.length || verb.words.includes('..'))) return;
  throw new Refusal('bad-usage', `usage: ${usageOf(program, verb)} [options]; add --help for more`);
}
