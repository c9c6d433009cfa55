import { abandon as abandonOperation } from '../../base-sync/owner.ts';
import { defineVerb } from '../verb.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from '../workplace-options.ts';
import { printRun, reportingRefusals } from './present.ts';
import { HEAD_OPTION, pinnedHead } from './values.ts';

export const abandon = defineVerb({
  name: 'abandon',
  words: '[run]',
  summary: 'As the owner, give up a rebase that cannot be reconciled. Its slot and scratch are kept.',
  options: { ...WORKPLACE_OPTIONS, head: HEAD_OPTION },
  async run({ words: [id], options }, system) {
    const place = await workplaceFrom(system, options);
    const head = await pinnedHead(place, options.head);
    return reportingRefusals(place, options.json, async () =>
      printRun(await abandonOperation(place, id, head), options.json),
    );
  },
});
