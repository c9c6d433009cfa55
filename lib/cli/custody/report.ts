import { Refusal } from '../../system/errors.ts';
import { openHome } from '../../task/home.ts';
import { reportSchema } from '../../views/views.schema.ts';
import { print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { printPage } from './page.ts';

export const report = defineVerb({
  name: 'report',
  words: '',
  summary: 'Show the fleet, and the story of each incident.',
  options: { html: { type: 'flag', describe: 'Print one self-contained web page' } },
  examples: [['fm-custody report --html >crew.html', 'A page to open or pass on']],
  async run({ options }, system): Promise<void> {
    if (options.html && options.json)
      throw new Refusal('bad-option', 'give --html or --json, not both', 'usage');
    const { readReport, renderReport } = await import('../../views/report.ts');
    const found = await readReport(openHome(system));
    if (options.json) printJson(reportSchema, found);
    else if (options.html) print((await import('../../views/report-html.ts')).renderPage(found));
    else printPage(system, (page) => renderReport(found, page));
  },
});
