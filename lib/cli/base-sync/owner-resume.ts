import { resumeAsOwner } from '../../base-sync/owner.ts';
import { defineVerb } from '../verb.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from '../workplace-options.ts';
import { printRun, reportingRefusals } from './present.ts';

export const ownerResume = defineVerb({
  name: 'owner-resume',
  words: '[run]',
  summary: 'As the owner, let the next pass open a new episode after an outage or exhaustion.',
  options: WORKPLACE_OPTIONS,
  async run({ words: [id], options }, system) {
    const place = await workplaceFrom(system, options);
    return reportingRefusals(place, options.json, async () =>
      printRun(await resumeAsOwner(place, id), options.json),
    );
  },
});
