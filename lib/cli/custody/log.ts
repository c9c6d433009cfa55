import { openHome } from '../../task/home.ts';
import { print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { logSchema } from './output.schema.ts';
import { printPage } from './page.ts';

export const log = defineVerb({
  name: 'log',
  words: '<id>',
  summary: "Show a task's timeline: instructions, rings, incidents, each check and its answer, and outcomes.",
  options: {},
  async run({ words: [task = ''], options }, system): Promise<void> {
    const { readLog, renderLog } = await import('../../views/log.ts');
    const { retired, events } = readLog(openHome(system), task);
    if (options.json) printJson(logSchema, { task, retired, events });
    else if (events.length === 0) print(`Nothing has been recorded for task ${task} yet.`);
    else printPage(system, (page) => renderLog(events, page));
  },
});
