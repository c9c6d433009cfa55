import { requireRecord } from '../../inbox/records.ts';
import { waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import { parseNumber } from '../arguments.ts';
import { openTask, showTaskProgress } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { entryOf, printEntry } from './entry.ts';

export const wait = defineVerb({
  name: 'wait',
  words: '<id> <seq>',
  summary: 'Return once an instruction has been handled.',
  options: {
    timeout: { type: 'text', describe: 'Give up after this many seconds, with exit code 75 (default: 3600)' },
  },
  async run({ words, options }, system): Promise<void> {
    const seconds = parseNumber('timeout', options.timeout ?? '3600');
    const { context, task } = openTask(system, words);
    showTaskProgress(context, task.id, `waiting for ${task.id} to handle ${words[1]}`);
    const handled = await waitFor(context.clock, seconds * 1000, () => {
      const record = requireRecord(context, task.id, words[1] ?? '');
      return record.handled && record;
    });
    if (handled === undefined) {
      throw new Refusal(
        'still-pending',
        `record ${words[1]} is still unhandled after ${seconds} s; see \`fm-control ${task.id} status\``,
        'later',
      );
    }
    printEntry(entryOf(context, task.id, handled), options.json);
  },
});
