import { resolve } from 'node:path';
import { shellWord } from '../../system/text.ts';
import { initHome } from '../../task/home.ts';
import { print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { initSchema } from './output.schema.ts';

export const init = defineVerb({
  name: 'init',
  words: '[directory]',
  summary: "Make a home: the directory that keeps a crew's tasks and worktrees.",
  options: {},
  examples: [['fm-custody init ~/crew', 'Without a directory, FM_HOME is used']],
  async run({ words: [directory], options }, system): Promise<void> {
    const made = initHome(system, directory);
    if (options.json) return printJson(initSchema, made);
    const isCurrent = system.env.FM_HOME && resolve(system.cwd, system.env.FM_HOME) === made.home;
    const steps = [
      ...(isCurrent ? [] : [`export FM_HOME=${shellWord(made.home)}   # in your shell's profile too`]),
      'fm-spawn <id> <project> --harness claude --brief <file>',
      'fm-watch --follow   # in a terminal of its own',
      'fm-custody status',
    ];
    print(`${made.created ? `Made a home in ${made.home}` : `${made.home} is a home already`}. Next:`);
    print(steps.map((step) => `  ${step}`).join('\n'));
  },
});
