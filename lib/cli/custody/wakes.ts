import { Refusal } from '../../system/errors.ts';
import { type Context, openHome } from '../../task/home.ts';
import { acknowledgeWakes, lastWakeSeq, readWakes } from '../../task/wake-queue.ts';
import { parseAction } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { wakesSchema } from './output.schema.ts';
import { printPage } from './page.ts';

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
    const { describeNews, newsAmong, renderNews } = await import('../../views/wakes.ts');
    const isAck = parseAction(action, ['list', 'ack']) === 'ack';
    const context = openHome(system);
    const queued = readWakes(context);
    const last = queued.reduce((most, { seq }) => Math.max(most, seq), 0);
    const through = given === undefined ? last : parseSeq(context, given);
    // Without a number, what goes is shown first, so that no wake is removed unseen.
    const news = isAck && given ? [] : newsAmong(queued);
    if (!options.json && news.length > 0) printPage(system, (page) => renderNews(context, news, page));
    const acknowledged = isAck && queued.length > 0 ? await acknowledgeWakes(context, through) : 0;
    if (options.json) {
      const shown = news.map((wake) => {
        const { seq, epoch, kind, key } = wake;
        return { seq, at: new Date(epoch * 1000).toJSON(), kind, key, text: describeNews(context, wake) };
      });
      printJson(wakesSchema, { wakes: shown, acknowledged });
    } else if (queued.length === 0) print('No wakes.');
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
