import { requireRecord } from '../../inbox/records.ts';
import { print, printJson } from '../output.ts';
import { openTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { entryOf } from './entry.ts';
import { entrySchema } from './output.schema.ts';

export const show = defineVerb({
  name: 'show',
  words: '<id> <seq>',
  summary: 'Print one instruction.',
  options: {},
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    const entry = entryOf(context, task.id, requireRecord(context, task.id, words[1] ?? ''), 'whole');
    if (options.json) printJson(entrySchema, entry);
    else print(entry.text.replaceAll('\r\n', '\n').replace(/\n$/, ''));
  },
});
