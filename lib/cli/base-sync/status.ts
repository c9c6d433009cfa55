import { historyOf } from '../../base-sync/report.ts';
import { requireRun } from '../../base-sync/store.ts';
import { renderSyncPage } from '../../views/report-html.ts';
import { badUsage } from '../arguments.ts';
import { print } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from '../workplace-options.ts';
import { printRun } from './present.ts';

export const status = defineVerb({
  name: 'status',
  words: '[run]',
  summary: 'Show a run as it was last saved, and what to do next. It takes no lock and uses no network.',
  options: { ...WORKPLACE_OPTIONS, html: { type: 'flag', describe: 'Print it as a web page' } },
  async run({ words: [id], options }, system) {
    if (options.html && options.json) throw badUsage('give --html or --json, not both');
    const run = requireRun(await workplaceFrom(system, options), id);
    if (options.html) print(renderSyncPage(run));
    else printRun(run, options.json, { history: historyOf(run) });
  },
});
