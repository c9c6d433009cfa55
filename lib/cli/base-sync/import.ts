import { resolve } from 'node:path';
import { importRun } from '../../base-sync/import/import.ts';
import { readInput } from '../input.ts';
import { defineVerb } from '../verb.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from '../workplace-options.ts';
import { printRun, reportingRefusals } from './present.ts';

export const importVerb = defineVerb({
  name: 'import',
  words: '<file>',
  summary: "Adopt an unfinished run from magi's run.json, which is left as it is.",
  options: WORKPLACE_OPTIONS,
  async run({ words: [file = ''], options }, system) {
    const path = resolve(system.cwd, file);
    const text = await readInput(system, path, 'run record', 64 * 2 ** 20);
    const place = await workplaceFrom(system, options);
    return reportingRefusals(place, options.json, async () =>
      printRun(await importRun(place, path, text), options.json),
    );
  },
});
