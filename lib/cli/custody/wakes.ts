import { localTime } from '../../operator/format.ts';
import { Refusal } from '../../system/errors.ts';
import { type Context, openHome } from '../../task/home.ts';
import {
  acknowledgeWakes,
  distinctWakes,
  lastWakeSeq,
  type QueuedWake,
  readWakes,
} from '../../task/wake-queue.ts';
import { reasonOf } from '../../watch/herald.ts';
import { parseAction } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { wakesSchema } from './output.schema.ts';

export const wakes = defineVerb({
  name: 'wakes',
  words: '[list|ack] [seq]',
  summary: 'Read what the watcher has found. A wake stays until it is acknowledged.',
  options: {},
  examples: [
    ['fm-custody wakes ack 12', 'Remove the wakes up to number 12; later ones stay'],
    ['fm-custody wakes ack', 'Print every wake, and remove those that were printed'],
  ],
  async run({ words: [action = 'list', given], options }, system): Promise<void> {
    const isAck = parseAction(action, ['list', 'ack']) === 'ack';
    const context = openHome(system);
    const queued = readWakes(context);
    const last = queued.reduce((most, { seq }) => Math.max(most, seq), 0);
    const through = given === undefined ? last : parseSeq(context, given);
    // Without a number, what goes is shown first, so that no wake is removed unseen.
    const shown = distinctWakes(isAck && given ? [] : queued).sort((one, other) => one.seq - other.seq);
    if (!options.json && shown.length > 0) print(shown.map(formatWake).join('\n'));
    const acknowledged = isAck && queued.length > 0 ? await acknowledgeWakes(context, through) : 0;
    if (options.json) printJson(wakesSchema, { wakes: shown.map(describeWake), acknowledged });
    else if (queued.length === 0) print('No wakes.');
    else
      print(
        isAck
          ? `Acknowledged through ${through}.`
          : `Once you have dealt with them: fm-custody wakes ack ${last}`,
      );
  },
});

function parseSeq(context: Context, given: string): number {
  if (/^\d+$/.test(given) && Number(given) <= lastWakeSeq(context)) return Number(given);
  const problem = `no wake has the number ${JSON.stringify(given)}`;
  throw new Refusal(
    'bad-sequence',
    `${problem}; nothing was removed, \`fm-custody wakes\` lists them`,
    'usage',
  );
}

function describeWake(wake: QueuedWake): {
  seq: number;
  at: string | null;
  kind: string;
  key: string;
  reason: string;
} {
  const { seq, epoch, kind, key } = wake;
  return { seq, at: new Date(epoch * 1000).toJSON(), kind, key, reason: reasonOf(wake) };
}

function formatWake(wake: QueuedWake): string {
  const { day, time } = localTime(wake.epoch * 1000);
  return `${String(wake.seq).padStart(3)}  ${day} ${time}  ${reasonOf(wake)}`;
}
