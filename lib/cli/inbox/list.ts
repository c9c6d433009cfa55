import { listPending, listRecords } from '../../inbox/records.ts';
import { oneLine } from '../../system/text.ts';
import { print, printJson } from '../output.ts';
import { openTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { entryOf } from './entry.ts';
import { type Entry, entriesSchema } from './output.schema.ts';

export const list = defineVerb({
  name: 'list',
  words: '<id>',
  summary: 'List the instructions that wait, oldest first.',
  options: { all: { type: 'flag', describe: 'Include the handled ones' } },
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    const entries = (options.all ? listRecords : listPending)(context, task.id).map((ref) =>
      entryOf(context, task.id, ref),
    );
    if (options.json) printJson(entriesSchema, entries);
    else if (entries.length > 0) print(entries.map(formatEntry).join('\n'));
  },
});

function formatEntry({ seq, handled, at, text }: Entry): string {
  return [String(seq).padStart(3, '0'), handled ? 'handled' : 'pending', at, oneLine(text).slice(0, 44)].join(
    '  ',
  );
}
