import type { Refusal } from '../system/errors.ts';
import type { RefusalKind } from '../system/reasons.ts';
import type { System } from '../system/system.ts';

export interface Option {
  /** A `text` given twice keeps the last value; a `list` keeps all. */
  readonly type: 'flag' | 'text' | 'list';
  readonly describe: string;
  /** In any letter case. */
  readonly choices?: readonly string[];
  /** It names a file to read, or - for standard input. */
  readonly isFile?: boolean;
}

export type Options = Readonly<Record<string, Option>>;

type ValueOf<O extends Option> = O['type'] extends 'flag'
  ? boolean
  : O['type'] extends 'list'
    ? string[]
    : (O extends { choices: readonly (infer Choice)[] } ? Choice : string) | undefined;

export interface Arguments<O extends Options = Options> {
  /** The positional arguments, without the verb's own name. */
  readonly words: string[];
  readonly options: { readonly [Name in keyof O]: ValueOf<O[Name]> } & { readonly json: boolean };
}

export interface Verb<O extends Options = Options> {
  /** Empty for a program that has no verbs. */
  readonly name: string;
  /** The positionals as yargs writes them, such as `<id> [text..]`. Their number is checked against it. */
  readonly words: string;
  readonly summary: string;
  /** `--json` and `--help` are added to every verb. */
  readonly options: O;
  readonly examples?: readonly (readonly [command: string, explanation: string])[];
  /** Where FirstMate's exit codes differ from ours, by a refusal's code or kind. */
  readonly exitCodes?: Readonly<Partial<Record<RefusalKind | (string & {}), number>>>;
  /** It has to answer a signal at any moment, so no program that it runs may block it. */
  handlesSignals?(args: Arguments<O>): boolean;
  /** It takes `--host` although it names no task. */
  readonly isForHome?: boolean;
  readonly needsTerminal?: boolean;
  /** What another machine is to run in place of the line as given. With `repeatWith`, it is safe to run twice. */
  forHost?(
    args: Arguments<O>,
    system: System,
  ): Promise<{ line: Arguments<O>; input: Buffer; repeatWith?: string }>;
  /** Resolves to the exit code, or to nothing for 0. */
  run(args: Arguments<O>, system: System): Promise<number | undefined> | Promise<void>;
}

export interface CommandLine extends Arguments {
  readonly argv: readonly string[];
  readonly verb: Verb | undefined;
  /** What is wrong with the verb's options. */
  readonly problem: Refusal | undefined;
  /** For the verb, or for the program if there is none. */
  help(): Promise<string>;
}

export interface Program {
  readonly name: string;
  readonly summary: string;
  readonly verbs: readonly Verb[];
  /** The task id comes before the verb, as in `fm-control <id> exit`. */
  readonly idFirst?: boolean;
  /** Sees the command line first. An exit code means that it has been dealt with. */
  route?(system: System, line: CommandLine): Promise<number | undefined>;
  /** For a program whose every output ends in the next command: that command, after a failure outside any report. */
  nextAfter?(code: string, verb: Verb | undefined): string;
}

/** As a program's first argument, asks what the last one could become. */
export const COMPLETE_FLAG = '--complete-words';

/** A verb that takes no words, or no options of its own, leaves them out. */
export type VerbSource<O extends Options> = Omit<Verb<O>, 'words' | 'options'> &
  Partial<Pick<Verb<O>, 'words' | 'options'>>;

/** Gives `run` the exact types of the verb's options. */
export function defineVerb<const O extends Options = Record<never, never>>(verb: VerbSource<O>): Verb {
  return { words: '', options: {}, ...verb } as Verb;
}

export const HELP: Option = { type: 'flag', describe: 'Show this help' };

const HOST_OPTIONS: Options = {
  host: { type: 'text', describe: 'Run it on [user@]host[:home], through ssh' },
  'ssh-config': { type: 'text', describe: 'Give ssh this configuration file' },
};

export function takesHost({ words, options, isForHome }: Verb): boolean {
  return isForHome || /[<[]id\b/.test(words) || 'task' in options;
}

export function optionsOf(verb: Verb): Options {
  const json: Option = { type: 'flag', describe: 'Print the result as JSON' };
  return {
    ...verb.options,
    ...(takesHost(verb) && HOST_OPTIONS),
    json,
    help: HELP,
  };
}

export function usageOf({ name, idFirst }: Program, verb: Verb): string {
  const [id, ...rest] = verb.words.split(' ');
  return [name, ...(idFirst ? [id, verb.name, ...rest] : [verb.name, verb.words])].filter(Boolean).join(' ');
}

export function mentionsHelp(argv: readonly string[]): boolean {
  return argv.includes('--help') || argv.includes('-h');
}
