import { Refusal } from '../system/errors.ts';
import type { Arguments, Option, Options } from './verb.ts';

// Text with a space in it is never an option, so a sentence may begin with a dash.
const OPTION = /^--?([A-Za-z][\w-]*)(=.*)?$/s;

export function parseArguments(argv: readonly string[], options: Options): Arguments {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length;
  const { given, words } = separate(argv.slice(0, end), options);
  const values = Object.entries(options).map(([name, option]) => [
    name,
    valueFor(name, option, given.get(name) ?? []),
  ]);
  return { words: [...words, ...argv.slice(end + 1)], options: Object.fromEntries(values) };
}

/** A number option, such as a timeout. */
export function parseNumber(name: string, text: string): number {
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  throw badOption(`--${name} takes a number, not ${JSON.stringify(text)}`);
}

/** The positional that says what a verb is to do, in any letter case. */
export function parseAction<const A extends string>(given: string, actions: readonly A[]): A {
  const action = actions.find((candidate) => candidate === given.toLowerCase());
  if (action !== undefined) return action;
  throw badUsage(`choose one of ${actions.join(', ')}, not ${JSON.stringify(given)}`);
}

/** The value of an option that a verb cannot do without. */
export function required<T extends string>(option: string, value: T | undefined): T {
  if (value?.trim()) return value;
  throw badUsage(`${option} is needed; add --help for more`);
}

export function badUsage(message: string): Refusal {
  return new Refusal('bad-usage', message);
}

/** Checks each option against FirstMate's rules, and sets the positionals aside untouched. */
function separate(
  argv: readonly string[],
  options: Options,
): { given: Map<string, string[]>; words: string[] } {
  const given = new Map(Object.keys(options).map((name) => [name, [] as string[]]));
  const words: string[] = [];
  const rest = argv.values();
  for (const word of rest) {
    const [, name, joined] = OPTION.exec(word === '-h' ? '--help' : word) ?? [];
    if (name === undefined) words.push(word);
    else if (!given.has(name))
      throw badOption(`unknown option ${word}; put -- before text that starts with a dash`);
    else if (options[name]?.type !== 'flag') given.get(name)?.push(requireValue(name, joined, rest));
    else if (joined === undefined) given.get(name)?.push(word);
    else throw badOption(`--${name} takes no value`);
  }
  return { given, words };
}

function requireValue(name: string, joined: string | undefined, rest: Iterator<string, undefined>): string {
  const value = joined?.slice(1) ?? rest.next().value;
  if (value && (joined !== undefined || !value.startsWith('--'))) return value;
  throw badOption(`--${name} needs a value; write --${name}=VALUE for one that starts with --`);
}

function valueFor(
  name: string,
  { type, choices }: Option,
  texts: string[],
): boolean | string | string[] | undefined {
  if (type === 'flag') return texts.length > 0;
  if (type === 'list') return texts;
  const text = texts.at(-1);
  if (text === undefined || choices === undefined) return text;
  const choice = choices.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
  if (choice !== undefined) return choice;
  throw badOption(`--${name} takes one of ${choices.join(', ')}, not ${JSON.stringify(text)}`);
}

function badOption(message: string): Refusal {
  return new Refusal('bad-option', message);
}
