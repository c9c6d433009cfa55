// A program's verbs as yargs commands. yargs finds the verb, reads its options, helps and completes.
import yargs, { type Argv } from 'yargs';
import { badOption } from './input.ts';
import { type CommandLine, HELP, type Option, optionsOf, type Program, usageOf, type Verb } from './verb.ts';

// Users' text arrives as it was typed: nothing is renamed, negated, grouped or made a number.
const AS_TYPED = {
  'boolean-negation': false,
  'camel-case-expansion': false,
  'dot-notation': false,
  'nargs-eats-options': true,
  'parse-numbers': false,
  'parse-positional-numbers': false,
  'populate--': true,
  'short-option-groups': false,
  'unknown-options-as-args': true,
};

// Text with a space in it is never an option, so a sentence may begin with a dash.
const LOOKS_LIKE_OPTION = /^--?[A-Za-z][\w-]*(=|$)/;

/** It never throws, since a line that we cannot read may still be a checkout's, or be half typed. */
export function readCommandLine(program: Program, argv: readonly string[]): CommandLine {
  let verb: Verb | undefined;
  let problem: string | undefined;
  const refuse = (message: string): void => {
    problem ??= message;
  };
  const choose = (parser: Argv, chosen: Verb): void => {
    verb = chosen;
    parser.usage(`${usageOf(program, chosen)} [options]\n\n${chosen.summary}`).strictOptions();
    for (const [name, option] of Object.entries(optionsOf(chosen))) {
      // With no `type`, yargs leaves a value's quotes alone, and a flag takes no `false` from the text after it.
      const coerce = (given: unknown): unknown => settleValue(name, option, [given].flat(), argv, refuse);
      const { type, describe, choices } = option;
      parser.option(name, { describe, choices, nargs: type === 'flag' ? 0 : 1, coerce });
    }
    parser.alias('help', 'h');
  };

  const only = program.verbs.find(({ name }) => name === '');
  const parser = createParser(only ? argv : withVerbFirst(program, argv)).fail(refuse);
  if (only) choose(parser, only);
  else listVerbs(parser, program, choose);
  const parsed = parser.parseSync();

  // Positionals are not declared, because yargs would parse their text again as options.
  const words = parsed._.slice(only ? 0 : 1).map(String);
  const unknown = words.find((word) => LOOKS_LIKE_OPTION.test(word));
  if (unknown) refuse(`unknown option ${unknown}; put -- before text that starts with a dash`);
  const options = Object.entries<Option>(verb ? optionsOf(verb) : {}).map(([name, { type }]) => [
    name,
    parsed[name] ?? { flag: false, text: undefined, list: [] }[type],
  ]);
  return {
    argv,
    verb,
    words: [...words, ...((parsed['--'] as string[] | undefined) ?? [])],
    options: Object.fromEntries(options),
    problem: verb && problem !== undefined ? badOption(problem) : undefined,
    help: async () => [await parser.getHelp(), ...examplesOf(verb)].join('\n\n'),
  };
}

function createParser(argv: readonly string[]): Argv {
  return yargs([...argv])
    .parserConfiguration(AS_TYPED)
    .scriptName('')
    .locale('en')
    .updateStrings({
      'Argument unexpected for: %s': '--%s takes no value',
      'Not enough arguments following: %s': '--%s needs a value',
    })
    .help(false)
    .version(false)
    .exitProcess(false)
    .wrap(80);
}

function listVerbs(parser: Argv, program: Program, choose: (parser: Argv, verb: Verb) => void): void {
  const { name, idFirst, summary, verbs } = program;
  parser.usage(`${name} ${idFirst ? '<id> ' : ''}<command> ...\n\n${summary}`);
  for (const verb of verbs) parser.command(verb.name, verb.summary, (inner) => choose(inner, verb));
  parser.epilogue(`For one command: ${name} <command> --help`);
}

/** FirstMate's `fm-control <id> <verb>`, and as in `git -C DIR status`, put something before the verb. */
function verbPosition({ idFirst }: Program, argv: readonly string[]): number {
  const isVerbHelp = argv.length === 2 && /^(-h|--help)$/.test(argv[1] ?? '');
  if (idFirst && !isVerbHelp) return 1;
  return /^(-C|--task)$/.test(argv[0] ?? '') ? 2 : 0;
}

function withVerbFirst(program: Program, argv: readonly string[]): string[] {
  const position = verbPosition(program, argv);
  const verb = argv[position];
  return verb === undefined ? [] : [verb, ...argv.toSpliced(position, 1)];
}

/** FirstMate's rules: a value is not empty, nor the next option, and a choice is in any letter case. */
function settleValue(
  name: string,
  { type, choices }: Option,
  given: unknown[],
  argv: readonly string[],
  refuse: (message: string) => void,
): boolean | string | string[] {
  if (type === 'flag') return true;
  const texts = given.map((value) => String(value ?? ''));
  const isJoined = (text: string): boolean => argv.some((word) => word.endsWith(`-${name}=${text}`));
  if (texts.some((text) => text === '' || (text.startsWith('--') && !isJoined(text))))
    refuse(`--${name} needs a value; write --${name}=VALUE for one that starts with --`);
  if (type === 'list') return texts;
  const text = texts.at(-1) ?? '';
  const choice = choices?.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
  if (choices && !choice) refuse(`--${name} takes one of ${choices.join(', ')}, not ${JSON.stringify(text)}`);
  return choice ?? text;
}

/** Not through yargs, which would wrap a command so that it cannot be pasted. */
function examplesOf(verb: Verb | undefined): string[] {
  return (verb?.examples ?? []).map(([command, explanation]) => `${explanation}:\n  ${command}`);
}

/** It stands for the word that is being typed, so that yargs's parse shows which positional that is. */
const CURSOR = '\0';

/** What the last word could become, in the form of the shell that SHELL names. None means a file name. */
export async function complete(program: Program, argv: string[], taskIds: () => string[]): Promise<string[]> {
  const current = argv.at(-1) ?? '';
  // Bash parts `--name=value` into three words.
  const before = argv.slice(0, -1).filter((word) => word !== '=');
  if (before.includes('--')) return [];
  const { verb, words } = readCommandLine(program, [...before, CURSOR]);

  const parser = createParser([]);
  for (const [name, { describe, choices }] of Object.entries(verb ? optionsOf(verb) : { help: HELP }))
    parser.option(name, { describe, choices });
  if (!verb && before.length === verbPosition(program, before)) listVerbs(parser, program, () => {});
  // Given the whole line, yargs would take an id for a verb, and offer no option twice and none after `--no-`.
  const isOption = current.startsWith('-');
  const offered = await parser.getCompletion([verb ? (before.at(-1) ?? '') : '', isOption ? '-' : '']);

  // It cannot offer positionals, which are not declared. The id that fm-spawn takes is a new one.
  const declared = verb?.name ? verb.words.split(' ') : [];
  const wanted = declared[verb?.words === '[id..]' ? 0 : words.indexOf(CURSOR)] ?? '';
  const isId =
    ['<id>', '[id..]'].includes(wanted) ||
    before.at(-1) === '--task' ||
    (program.idFirst && before.length === 0);
  const actions = wanted.includes('|') ? wanted.slice(1, -1).split('|') : [];
  const found = isId && !isOption ? taskIds() : [...offered, ...actions];
  return found.filter((word) => word.startsWith(current) && word.startsWith('-') === isOption);
}
