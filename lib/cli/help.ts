import yargs from 'yargs';
import { optionsOf, type Program, usageOf, type Verb } from './verb.ts';

/** Help for one verb, or for the program if none is given. */
export function renderHelp(program: Program, verb: Verb | undefined): Promise<string> {
  const page = yargs([]).scriptName('').locale('en').version(false).help(false).wrap(80);
  if (verb === undefined) {
    page.usage(`${program.summary}\n\nAdd --help to a command for its options.`);
    for (const each of program.verbs) page.example(usageOf(program, each), each.summary);
    return page.updateStrings({ 'Examples:': 'Commands:' }).getHelp();
  }
  page.usage(`${usageOf(program, verb)} [options]\n\n${verb.summary}`);
  for (const [name, { describe, choices }] of Object.entries(optionsOf(verb)))
    page.option(name, { describe, choices });
  for (const [command, explanation] of verb.examples ?? []) page.example(command, explanation);
  return page.getHelp();
}
