// Shell completion, worked out from the same definitions that parse a command line.
import type { System } from '../system/system.ts';
import { openHome } from '../task/home.ts';
import { listTaskIds } from '../task/task.ts';
import { type Options, optionsOf, type Program, type Verb } from './verb.ts';

/** What the last word could become. None leaves it to the shell's own completion of file names. */
export function complete(program: Program, argv: readonly string[], system: System): string[] {
  const current = argv.at(-1) ?? '';
  // Bash parts `--name=value` into three words.
  const before = argv.slice(0, -1).filter((word) => word !== '=');
  const taskIds = (): string[] => listTaskIds(openHome(system));
  const found = before.includes('--') ? [] : candidates(program, before, current, taskIds);
  return found.filter((word) => word.startsWith(current));
}

function candidates(
  program: Program,
  before: string[],
  current: string,
  taskIds: () => string[],
): readonly string[] {
  const { verbs, idFirst } = program;
  const everyOption: Options = Object.assign({}, ...verbs.map(optionsOf));
  const words = positionalsOf(before, everyOption);
  const position = idFirst ? 1 : 0;
  const isSingle = verbs[0]?.name === '';
  const verb = isSingle ? verbs[0] : verbs.find(({ name }) => name === words[position]);
  const options = verb ? optionsOf(verb) : everyOption;

  const last = optionName(before.at(-1) ?? '');
  if (takesValue(options, last)) return last === 'task' ? taskIds() : (options[last]?.choices ?? []);
  if (current.startsWith('-'))
    return (verb ? Object.keys(options) : ['help']).map((name) =>
      name.length > 1 ? `--${name}` : `-${name}`,
    );
  if (isSingle) return [];
  if (verb) return positionalChoices(verb, words.length - 1, taskIds);
  if (words.length < position) return taskIds();
  return words.length === position ? verbs.map(({ name }) => name) : [];
}

function positionalChoices({ words }: Verb, index: number, taskIds: () => string[]): string[] {
  const word = words.split(' ')[index] ?? '';
  if (word === '<id>') return taskIds();
  return word.includes('|') ? word.slice(1, -1).split('|') : [];
}

function positionalsOf(words: readonly string[], options: Options): string[] {
  return words.filter(
    (word, index) => !word.startsWith('-') && !takesValue(options, optionName(words[index - 1] ?? '')),
  );
}

function optionName(word: string): string {
  return /^--?([\w-]+)$/.exec(word)?.[1] ?? '';
}

function takesValue(options: Options, name: string): boolean {
  return Object.hasOwn(options, name) && options[name]?.type !== 'flag';
}
