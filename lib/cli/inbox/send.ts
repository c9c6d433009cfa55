import { MAX_INSTRUCTION_BYTES, sendInstruction } from '../../inbox/send.ts';
import { Refusal } from '../../system/errors.ts';
import type { System } from '../../system/system.ts';
import { readInputBytes } from '../input.ts';
import { diagnose, print, printJson } from '../output.ts';
import { changeTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { entryOf } from './entry.ts';
import { deliverySchema } from './output.schema.ts';

export const send = defineVerb({
  name: 'send',
  words: '<id> [text..]',
  summary: "Store an instruction, ring the worker's doorbell, and print the record's path.",
  options: {
    file: { type: 'text', describe: 'Take the instruction from a file; a lone - reads stdin' },
    expect: {
      type: 'text',
      describe:
        'The effect that proves it was carried out: file:<path>, status:<regex>, commit or cmd:<shell>',
    },
    'delivery-id': { type: 'text', describe: 'Sending the same id again stores nothing new' },
    'no-ring': { type: 'flag', describe: 'Only store it; the watcher rings later' },
  },
  examples: [['fm-task-inbox send login --expect commit "Commit what you have"', 'Send an instruction']],
  async run({ words, options }, system): Promise<void> {
    const body = await readBody(system, words.slice(1), options.file);
    await changeTask(system, words, 'send', async (context, task) => {
      const message = {
        body,
        expect: options.expect,
        deliveryId: options['delivery-id'],
        quiet: options['no-ring'],
      };
      const { record, duplicate, ring } = await sendInstruction(context, task, message);
      if (ring?.outcome === 'skipped')
        diagnose(
          'notice',
          `stored, but the doorbell was not rung (${ring.detail}); fm-watch takes it from here`,
        );
      if (ring?.receipt === 'queued') diagnose('notice', `stored; ${ring.detail}`);
      const entry = entryOf(context, task.id, record);
      if (options.json) printJson(deliverySchema, { ...entry, duplicate, ring: ring ?? null });
      else print(entry.path);
    });
  },
});

async function readBody(
  system: System,
  words: readonly string[],
  file: string | undefined,
): Promise<string | Buffer> {
  const text = words.join(' ');
  if (file !== undefined && text !== '')
    throw new Refusal('bad-usage', 'give the instruction as words or with --file, not both', 'usage');
  return file !== undefined || text === '-'
    ? readInputBytes(system, file ?? '-', 'instruction', MAX_INSTRUCTION_BYTES)
    : text;
}
