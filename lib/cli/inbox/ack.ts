import { acknowledge, requireRecord } from '../../inbox/records.ts';
import { openTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { entryOf, printEntry } from './entry.ts';

export const ack = defineVerb({
  name: 'ack',
  words: '<id> <seq>',
  summary: 'Mark an instruction handled, as the worker does.',
  options: {},
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    const { name } = requireRecord(context, task.id, words[1] ?? '');
    printEntry(entryOf(context, task.id, acknowledge(context, task.id, name)), options.json);
  },
});
