import yargs, { type Argv } from 'yargs';
import { optionsOf, type Program, usageOf, type Verb } from './verb.ts';

/** Help for one verb, or for the program if none is given. */
export function renderHelp(program: Program, verb: Verb | undefined): Promise<string> {
  const page = yargs([]).scriptName('').locale('en').version(false).help(false).wrap(80);
  return verb === undefined ? describeProgram(page, program) : describeVerb(page, program, verb);
}

function describeProgram(page: Argv, { name, idFirst, summary, verbs }: Program): Promise<string> {
  page.usage(`${name} ${idFirst ? '<id> ' : ''}<command> ...\n\n${summary}`);
  for (const verb of verbs) page.command(verb.name, verb.summary);
  return page.epilogue(`For one command: ${name} <command> --help`).getHelp();
}

async function describeVerb(page: Argv, program: Program, verb: Verb): Promise<string> {
  page.usage(`${usageOf(program, verb)} [options]\n\n${verb.summary}`);
  for (const [name, { describe, choices }] of Object.entries(optionsOf(verb)))
    page.option(name, { describe, choices });
  // Not through yargs, which would wrap a command so that it cannot be pasted.
  const examples = (verb.examples ?? []).map(([command, explanation]) => `${explanation}:\n  ${command}`);
  return [await page.getHelp(), ...examples].join('\n\n');
}
