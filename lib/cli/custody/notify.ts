import { openHome } from '../../task/home.ts';
import { parseAction } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { showProgress } from '../progress.ts';
import { defineVerb, EXIT_CODES } from '../verb.ts';
import { notifySchema } from './output.schema.ts';

export const notify = defineVerb({
  name: 'notify',
  words: '<test|retry|due>',
  summary: 'Run the command in config/notify, which gets each escalation as JSON. Exit 75 if it fails.',
  options: {},
  examples: [
    ['fm-custody notify test', 'Send it a made-up escalation'],
    ['fm-custody notify retry', 'Deliver everything that waits, now'],
    ['fm-custody notify due', 'Deliver what is due, as the watcher does'],
  ],
  async run({ words: [given = ''], options }, system): Promise<number> {
    const action = parseAction(given, ['test', 'retry', 'due']);
    const { deliverNotices, deliverTest } = await import('../../views/notify.ts');
    const context = openHome(system);
    showProgress(() => 'waiting for config/notify');
    const deliveries =
      action === 'test'
        ? [await deliverTest(context)]
        : await deliverNotices(context, action === 'due' ? 'due' : 'all');
    const lines = deliveries.map(({ id, problem }) => `${id}: ${problem ?? 'delivered'}`);
    if (options.json) printJson(notifySchema, { deliveries });
    else print(lines.join('\n') || 'Nothing to deliver.');
    return deliveries.some(({ problem }) => problem !== null) ? EXIT_CODES.later : 0;
  },
});
