import { ring as ringDoorbell } from '../inbox/doorbell.ts';
import {
  acknowledge,
  listPending,
  listRecords,
  MAX_HEADER_BYTES,
  type RecordRef,
  readInstruction,
  recordPath,
  requireRecord,
} from '../inbox/records.ts';
import { MAX_INSTRUCTION_BYTES, sendInstruction } from '../inbox/send.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { randomToken } from '../system/system.ts';
import { oneLine } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { badUsage, parseNumber, readInputBytes } from './input.ts';
import { deliverySchema, type Entry, entriesSchema, entrySchema, ringSchema } from './output.schema.ts';
import { diagnose, print, printJson } from './output.ts';
import { changeTask, openTask, showTaskProgress } from './target.ts';
import type { Program } from './verb.ts';
import { defineVerb } from './verb.ts';

const send = defineVerb({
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
  async forHost({ words: [id = '', ...text], options }, system) {
    const input = Buffer.from(await readBody(system, text, options.file));
    const delivery = options['delivery-id'] ?? `ssh-${randomToken(system, 12)}`;
    const line = { words: [id], options: { ...options, file: '-', 'delivery-id': delivery } };
    return { line, input, repeatWith: `--delivery-id ${delivery}` };
  },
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
    throw badUsage('give the instruction as words or with --file, not both');
  return file !== undefined || text === '-'
    ? readInputBytes(system, file ?? '-', 'instruction', MAX_INSTRUCTION_BYTES)
    : text;
}

const list = defineVerb({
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

const show = defineVerb({
  name: 'show',
  words: '<id> <seq>',
  summary: 'Print one instruction.',
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    const entry = entryOf(context, task.id, requireRecord(context, task.id, words[1] ?? ''), 'whole');
    if (options.json) printJson(entrySchema, entry);
    else print(entry.text.replaceAll('\r\n', '\n').replace(/\n$/, ''));
  },
});

const ack = defineVerb({
  name: 'ack',
  words: '<id> <seq>',
  summary: 'Mark an instruction handled, as the worker does.',
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    const { name } = requireRecord(context, task.id, words[1] ?? '');
    printEntry(entryOf(context, task.id, acknowledge(context, task.id, name)), options.json);
  },
});

const ring = defineVerb({
  name: 'ring',
  words: '<id>',
  summary: 'Ring the doorbell now. It does not count toward a recovery.',
  run: ({ words, options }, system) =>
    changeTask(system, words, 'send', async (context, task) => {
      if (listPending(context, task.id).length === 0) {
        throw new Refusal(
          'nothing-pending',
          `no instruction waits for task ${task.id}, so the doorbell was not rung`,
        );
      }
      const result = await ringDoorbell(context, task, 5000);
      if (result.outcome === 'skipped')
        throw new Refusal('ring-skipped', `the doorbell was not rung: ${result.detail}`);
      if (options.json) printJson(ringSchema, result);
      else print(`${result.outcome}: ${result.detail}`);
    }),
});

const wait = defineVerb({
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
      );
    }
    printEntry(entryOf(context, task.id, handled), options.json);
  },
});

function entryOf(context: Context, id: string, ref: RecordRef, extent: 'start' | 'whole' = 'start'): Entry {
  const found = readInstruction(context, id, ref, extent === 'start' ? MAX_HEADER_BYTES : undefined);
  const text = found?.body.toString() ?? '';
  return {
    seq: ref.seq,
    path: recordPath(context, id, ref),
    handled: ref.handled,
    at: found?.at ?? '',
    delivery_id: found?.deliveryId ?? null,
    expect: found?.expect ?? null,
    text: extent === 'start' ? text.slice(0, 200) : text,
  };
}

function printEntry(entry: Entry, json: boolean): void {
  if (json) printJson(entrySchema, entry);
  else print(entry.path);
}

export const INBOX: Program = {
  name: 'fm-task-inbox',
  summary: 'Give a worker instructions that outlive it.',
  verbs: [send, list, show, ack, ring, wait],
};
